import { lastTextOfRun } from "../../session/format/calls.js";
import type { SessionEvent } from "../../session/format/events.js";
import { notice } from "../../session/policy/decision.js";
import { checkpointOutsideChanges } from "../resources/checkpoints.js";
import type { Uses } from "../services.js";
import { type Commit, type SessionView, setupOf } from "./step.js";

/** A hook that can never be satisfied must not spend without end. */
const MOST_BLOCKS = 8;

/** Asks the project's Stop hooks whether the run may end. A step that is stopped stores nothing. */
export async function runStopHooks(services: Uses<"store">, session: SessionView): Promise<Commit> {
  const { header, state, signal } = session;
  const blocks = header.run?.stopHooks?.blocks ?? 0;
  const fields = { stop_hook_active: blocks > 0, last_assistant_message: lastTextOfRun(state) };
  const outcome = await setupOf(session).project?.runHooks("Stop", { header, signal, fields });
  if (signal.aborted) return { events: [] };
  // What a hook wrote belongs to this run, and is no edit by hand.
  const changes = header.checkpoint ? await checkpointOutsideChanges(services, session, "task") : [];
  const events: SessionEvent[] = [...changes, ...(outcome?.events ?? [])];
  const blocked = outcome?.decision === "block";
  if (blocked && blocks < MOST_BLOCKS) {
    const text = `The project's Stop hook says that the work is not done:\n${outcome.text || "It gave no reason."}`;
    return {
      events: [...events, { type: "stop_hooks", status: "blocked" }, { type: "notice", audience: "both", text }],
    };
  }
  if (blocked)
    events.push(
      notice("people", `The run ends, though its Stop hook still objects after ${blocks} tries:\n${outcome.text}`),
    );
  return { events: [...events, { type: "stop_hooks", status: "passed" }] };
}
