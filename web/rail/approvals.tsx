import { type ReactNode, useEffect, useState } from "react";
import type { Approval } from "../../src/api/admin.js";
import { Proposal } from "../conversation/arguments.js";
import { useStore } from "../state/store.js";
import { useWorkspace } from "../state/workspace.js";
import { Button } from "../ui/controls.js";
import { Dialog, field } from "../ui/dialog.js";
import { when } from "../ui/format.js";

/** Other owners' sessions send this page no news, so it looks again. */
const LOOK_AGAIN_MS = 5000;

/** The operator's two answers. Each shows the whole call before it is given. */
function OperatorButtons({ approval, onSettled }: { approval: Approval; onSettled(): void }): ReactNode {
  const { client } = useWorkspace();
  const [allow, setAllow] = useState<boolean>();
  const { id, session, tool } = approval;
  return (
    <div className="row wrap">
      <Button tone="primary" onClick={() => setAllow(true)}>
        Allow…
      </Button>
      <Button onClick={() => setAllow(false)}>Deny…</Button>
      {allow !== undefined && (
        <Dialog
          title={`${allow ? "Allow" : "Deny"} ${tool}?`}
          action={allow ? "Allow" : "Deny"}
          danger={!allow}
          wide
          onSubmit={(form) =>
            client.admin
              .settleApproval(session, id, { allow, reason: field(form, "reason") || undefined })
              .then(onSettled)
          }
          onClose={() => setAllow(undefined)}
        >
          <div className="boxed">
            <Proposal pending={{ ...approval, kind: "approval" }} />
          </div>
          {!allow && <input name="reason" aria-label="Reason" placeholder="The reason, which the agent hears" />}
        </Dialog>
      )}
    </div>
  );
}

/** What waits for the operator, across owners. It shows only to the admin, and only while something waits. */
export function Approvals(): ReactNode {
  const { client, list, me } = useWorkspace();
  const [approvals, setApprovals] = useState<Approval[]>([]);
  const isAdmin = me.owner === "admin";
  const waiting = useStore(list).sessions?.filter(({ pending }) => pending.some(({ by }) => by)).length;
  // A change in the admin's own sessions is a reason to look at once.
  useEffect(() => {
    if (!isAdmin) return undefined;
    const look = (): void => void client.admin.approvals().then(setApprovals, () => undefined);
    look();
    const timer = setInterval(() => document.hidden || look(), LOOK_AGAIN_MS);
    return () => clearInterval(timer);
  }, [client, isAdmin, waiting]);
  if (approvals.length === 0) return null;
  return (
    <section className="approvals" aria-label="Waiting for you to approve">
      <ul>
        {approvals.map((approval) => (
          <li key={approval.id} className="card stack">
            <p className="plain">
              <code>{approval.tool}</code> for {approval.owner}
            </p>
            <p className="muted">{[approval.name, when(approval.since)].filter(Boolean).join(" · ")}</p>
            <OperatorButtons
              approval={approval}
              onSettled={() => setApprovals((all) => all.filter(({ id }) => id !== approval.id))}
            />
          </li>
        ))}
      </ul>
    </section>
  );
}
