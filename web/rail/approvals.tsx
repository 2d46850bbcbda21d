import { type ReactNode, useState } from "react";
import type { Approval } from "../../src/api/admin.js";
import { Proposal } from "../conversation/arguments.js";
import { useStore } from "../state/store.js";
import { useWorkspace } from "../state/workspace.js";
import { Button } from "../ui/controls.js";
import { Dialog, field } from "../ui/dialog.js";
import { when } from "../ui/format.js";

/** The operator's two answers. Each shows the whole call before it is given. */
function OperatorButtons({ approval, onSettled }: { approval: Approval; onSettled(): void }): ReactNode {
  const { client } = useWorkspace();
  const [allow, setAllow] = useState<boolean>();
  const { id, session, tool, owner } = approval;
  return (
    <div className="row wrap">
      <Button tone="primary" onClick={() => setAllow(true)}>
        Allow…
      </Button>
      <Button onClick={() => setAllow(false)}>Deny…</Button>
      {allow !== undefined && (
        <Dialog
          title={`${allow ? "Allow" : "Deny"} ${tool} for ${owner}?`}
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
  const waiting = useWorkspace().approvals;
  const approvals = useStore(waiting) ?? [];
  if (approvals.length === 0) return null;
  return (
    <section className="approvals" aria-label="Waiting for you to approve">
      <h2 className="label">Waiting for you to approve</h2>
      <ul>
        {approvals.map((approval) => (
          <li key={approval.id} className="card stack">
            <p className="plain">
              <code>{approval.tool}</code> for {approval.owner}
            </p>
            <p className="muted">{[approval.name, when(approval.since)].filter(Boolean).join(" · ")}</p>
            <OperatorButtons
              approval={approval}
              onSettled={() => waiting.set(waiting.get()?.filter(({ id }) => id !== approval.id))}
            />
          </li>
        ))}
      </ul>
    </section>
  );
}
