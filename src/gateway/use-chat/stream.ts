import type { LocalSessions } from "../../api/local-sessions.js";
import type { RunResult, StreamItem } from "../../api/views.js";
import { abortWith } from "../abort.js";
import { Answer } from "./answer.js";
import type { Chunk } from "./protocol.js";
import type { Submitted } from "./submit.js";
import { answerId, inputOf, opensTurn } from "./turns.js";

export interface Streaming extends Submitted {
  sessions: LocalSessions;
  signal: AbortSignal;
  /** Hears that the client has the answer's end, which is at this entry. */
  onEnd(seq: number): void;
}

/** Follows the log, and wakes the session. When that ends or waits, it returns once the log has been read to there. */
async function* untilAtRest(
  { sessions, session, input, signal }: Streaming,
  rest: (result: RunResult) => void,
): AsyncGenerator<StreamItem> {
  const following = new AbortController();
  const stop = (): void => following.abort();
  let read = 0;
  let head = Infinity;
  signal.throwIfAborted();
  abortWith(following, signal);
  const resting = sessions.wait(session, { signal: following.signal }).then((result) => {
    rest(result);
    head = result.head;
    if (read >= head) stop();
  });
  resting.catch(stop);
  try {
    for await (const item of sessions.follow(session, { after: input - 1, signal: following.signal })) {
      yield item;
      if ("seq" in item) read = item.seq;
      if (read >= head) break;
    }
    signal.throwIfAborted();
    await resting;
  } finally {
    stop();
  }
}

/** One assistant message, from its start or from `known`, until it is whole or its run waits. */
export async function* answerChunks(streaming: Streaming): AsyncGenerator<Chunk> {
  const { input, known = 0, onEnd } = streaming;
  const answer = new Answer();
  let begun = false;
  let pending: RunResult["pending"] = [];
  yield { type: "start", messageId: answerId(input) };
  const items = untilAtRest(streaming, (result) => {
    pending = result.pending;
  });
  for await (const item of items) {
    if (opensTurn(item)) {
      if (begun) {
        pending = [];
        break;
      }
      begun = inputOf(item) === input;
    } else if (begun) {
      const chunks = answer.take(item);
      if (item.type === "run_ended") onEnd(item.seq);
      if (!("seq" in item) || item.seq > known) yield* chunks;
      if (item.type !== "run_ended") continue;
      if (item.outcome === "completed") yield { type: "finish", finishReason: "stop" };
      return;
    }
  }
  yield* [...answer.waiting(pending, !begun), ...answer.close()];
  yield { type: "finish", finishReason: begun && pending.length > 0 ? "tool-calls" : "stop" };
}
