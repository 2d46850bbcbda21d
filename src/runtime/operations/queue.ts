import type { ChangeQueue } from "../../api/requests.js";
import { PerdureError } from "../../base/errors.js";
import type { Header, Waiting } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";

/** Every input that the agent has yet to take, held or not. */
export function queueOf({ inbox, held = [] }: Header): Waiting[] {
  return [...inbox, ...held];
}

export async function changeQueue(engine: Engine, { id }: Header, request: ChangeQueue): Promise<void> {
  const appended = await engine.log.append(id, [{ type: "queue_changed", ...request }]);
  if (appended.kind !== "appended")
    throw new Error(`A change of the queue needs no lease, but it was ${appended.kind}.`);
  if (appended.entries.length === 0 && !queueOf(appended.header).some(({ seq }) => seq === request.input)) {
    throw new PerdureError(
      "conflict",
      `Message ${request.input} is not queued: the agent has taken it, or it was withdrawn.`,
    );
  }
  if (request.change === "released") engine.scheduler.wake(id);
}
