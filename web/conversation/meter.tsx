import { type ReactNode, useState } from "react";
import type { ContextView, Session } from "../../src/api/views.js";
import { isHosted } from "../../src/session/format/hosted.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Dialog } from "../ui/dialog.js";
import { dollars, tokens } from "../ui/format.js";
import { Await } from "../ui/states.js";
import { Terms } from "../ui/terms.js";

export function Meter({ session }: { session: Session }): ReactNode {
  // A hosted agent keeps and compacts its own context.
  if (!isHosted(session)) return <ContextMeter session={session} />;
  return (
    <span className="muted hosted" title="The cost that the agent has reported">
      {dollars(session.usage.cost)}
    </span>
  );
}

function tokensByName(parts: ContextView["parts"]): [string, string][] {
  const groups = [...Map.groupBy(parts, ({ name }) => name)];
  return groups.map(([name, same]) => [name, tokens(same.reduce((sum, part) => sum + part.tokens, 0))]);
}

/** How full the context is, out of the size at which it is compacted, and what the session has cost. */
function ContextMeter({ session }: { session: Session }): ReactNode {
  const { client } = useWorkspace();
  const { id, head, usage } = session;
  const context = useLoad(id, () => client.context(id), head);
  const [open, setOpen] = useState(false);
  const percent = context.value && Math.min(100, Math.round((100 * context.value.tokens) / context.value.budget));
  return (
    <>
      <button type="button" className="button quiet meter" title="Context and cost" onClick={() => setOpen(true)}>
        <svg viewBox="0 0 16 16" aria-hidden="true">
          <circle cx={8} cy={8} r={6} />
          <circle cx={8} cy={8} r={6} pathLength={100} strokeDasharray={`${percent ?? 0} 100`} />
        </svg>
        <span className="unseen">Context and cost: </span>
        {percent !== undefined && `${percent}% ·`} {dollars(usage.cost)}
      </button>
      {open && (
        <Dialog
          title="Context and cost"
          action="Compact now"
          onSubmit={() => client.compact(id)}
          onClose={() => setOpen(false)}
        >
          <Await loaded={context}>
            {({ tokens: used, window, budget, parts }) => (
              <>
                <p>
                  The model sees {tokens(used)} tokens of its {tokens(window)}. At {tokens(budget)}, older turns are
                  summarised.
                </p>
                <Terms className="figures" terms={tokensByName(parts)} />
              </>
            )}
          </Await>
          <p>
            So far it has cost <strong>{dollars(usage.cost)}</strong>, for {tokens(usage.input)} tokens in (
            {tokens(usage.cacheRead)} cached) and {tokens(usage.output)} out.
          </p>
        </Dialog>
      )}
    </>
  );
}
