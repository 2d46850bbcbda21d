import type { ReactNode } from "react";
import type { Approval } from "../../src/api/admin.js";
import { Proposal } from "../conversation/arguments.js";
import { useStore } from "../state/store.js";
import { useWorkspace } from "../state/workspace.js";
import { DialogButton, field } from "../ui/dialog.js";
import { when } from "../ui/format.js";

/** One of the operator's two answers. It shows the whole call before it is given. */
function Answer({ approval, allow }: { approval: Approval; allow: boolean }): ReactNode {
  const { client, approvals } = useWorkspace();
  const { id, session, tool, owner } = approval;
  const verb = allow ? "Allow" : "Deny";
  const settle = async (form: FormData): Promise<void> => {
    await client.admin.settleApproval(session, id, { allow, reason: field(form, "reason") || undefined });
    approvals.set(approvals.get()?.filter((other) => other.id !== id));
  };
  return (
    <DialogButton
      label={`${verb}…`}
      tone={allow ? "primary" : undefined}
      title={`${verb} ${tool} for ${owner}?`}
      action={verb}
      danger={!allow}
      wide
      onSubmit={settle}
    >
      <div className="boxed">
        <Proposal pending={{ ...approval, kind: "approval" }} />
      </div>
      {!allow && <input name="reason" aria-label="Reason" placeholder="The reason, which the agent hears" />}
    </DialogButton>
  );
}

/** What waits for the operator, across owners. It shows only to the admin, and only while something waits. */
export function Approvals(): ReactNode {
  const approvals = useStore(useWorkspace().approvals) ?? [];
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
            <div className="row wrap">
              <Answer approval={approval} allow />
              <Answer approval={approval} allow={false} />
            </div>
          </li>
        ))}
      </ul>
    </section>
  );
}
