import { PerdureError } from "../../base/errors.js";
import { rewound } from "../../session/fold/rebase.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { PlanOf } from "../../session/format/state.js";
import { loadStateAt } from "../log/load-state.js";
import { checkpointAt } from "../resources/checkpoints.js";
import type { Uses } from "../services.js";
import type { Commit, SessionView } from "./step.js";

/** Carries out a planned rewind, which `commit` ends. With `begunFrom`, files that were edited since stay. */
export async function restore(
  services: Uses<"store" | "mask" | "now">,
  session: SessionView,
  { to, scope }: PlanOf<"rewind">,
  begunFrom?: Checkpoint,
): Promise<{ commit: Commit; notes: string[] }> {
  const state = await loadStateAt(services.store, session.id, to);
  const checkpoint = await checkpointAt(services, session.header, state);
  if (!checkpoint) throw new PerdureError("not_found", `Entry ${to} has no checkpoint.`);
  const workspace = await session.resources.workspace();
  const notes = (await workspace.restore(checkpoint, begunFrom)).map(services.mask);
  const told: SessionEvent[] = notes.length > 0 ? [{ type: "notice", audience: "model", text: notes.join("\n") }] : [];
  // They were about the state that has just been replaced.
  session.resources.wakeNotes.length = 0;
  const target = { scope, state, checkpoint };
  return { commit: { events: (current) => [rewound(current, target, services.now()), ...told] }, notes };
}
