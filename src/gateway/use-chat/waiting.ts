import type { Session } from "../../api/views.js";
import { WAITS_FOR_EVENT, WAITS_FOR_STAFF } from "../../session/format/pending.js";
import type { Answer } from "./answer.js";
import type { Chunk } from "./protocol.js";

/**
 * Ends an answer whose run waits for something that the person can't give. `queued`: they have just written.
 * The data part also makes a client take in the step before it, without which it would send its approval again.
 */
export function waitingChunks(answer: Answer, { pending }: Pick<Session, "pending">, queued: boolean): Chunk[] {
  const byStaff = pending.some(({ by }) => by === "operator");
  if (pending.length === 0 || pending.some(({ kind, by }) => kind !== "event" && !by)) return [];
  const words = byStaff ? answer.say(WAITS_FOR_STAFF) : queued ? answer.say(WAITS_FOR_EVENT) : [];
  return [...words, { type: "data-waiting", data: { for: byStaff ? "operator" : "event" } }];
}
