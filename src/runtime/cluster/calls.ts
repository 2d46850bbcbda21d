import { randomUUID } from "node:crypto";
import { z } from "zod";
import { ERROR_STATUS, type ErrorCode, messageOf, PerdureError } from "../../base/errors.js";
import { Wakeup } from "../../base/wakeup.js";
import type { Peers } from "../../store/peers.js";

const CHECK_MS = 1000;

const Failure = z.object({ code: z.enum(Object.keys(ERROR_STATUS) as ErrorCode[]), message: z.string() });
const Answer = z.object({
  type: z.literal("answer"),
  id: z.string(),
  value: z.unknown().optional(),
  error: Failure.optional(),
});
type Answer = z.infer<typeof Answer>;

const Message = z.discriminatedUnion("type", [
  z.object({ type: z.literal("call"), id: z.string(), request: z.unknown() }),
  z.object({ type: z.enum(["check_call", "abort_call"]), id: z.string() }),
  Answer,
]);
type Message = z.infer<typeof Message>;

const UNANSWERED = {
  code: "unavailable",
  message:
    "The node that has this session did not answer, and may or may not have done what was asked. Look, and try again.",
} as const;

type Ask = (peer: string, request: unknown, signal?: AbortSignal) => Promise<unknown>;
type Serve = (request: unknown, signal: AbortSignal) => Promise<unknown>;

/** Asks another process to do something, at most once, and waits for as long as that process is working on it. */
export function openCalls(peers: Peers, serve: Serve): Ask {
  const asked = new Map<string, (answer: Answer) => void>();
  const served = new Map<string, AbortController>();

  const send = (to: string, message: Message): Promise<void> => peers.send(to, message);

  peers.listen(["call", "check_call", "abort_call", "answer"], (message, from) => {
    const known = Message.safeParse(message);
    // The caller's next check finds out that an answer was lost.
    if (known.success) receive(known.data, from).catch(() => undefined);
  });

  async function receive(message: Message, from: string): Promise<void> {
    const { id } = message;
    if (message.type === "answer") return asked.get(id)?.(message);
    if (message.type === "call") return respond(id, message.request, from);
    const serving = served.get(id);
    if (!serving) await send(from, { type: "answer", id, error: UNANSWERED });
    else if (message.type === "abort_call") serving.abort();
  }

  async function respond(id: string, request: unknown, from: string): Promise<void> {
    const stop = new AbortController();
    served.set(id, stop);
    const outcome = await serve(request, stop.signal).then(
      (value) => ({ value }),
      (error: unknown) => ({
        error: { code: error instanceof PerdureError ? error.code : "failed", message: messageOf(error) },
      }),
    );
    served.delete(id);
    await send(from, { type: "answer", id, ...outcome });
  }

  return async (peer, request, signal) => {
    const id = randomUUID();
    const wakeup = new Wakeup();
    let answer = undefined as Answer | undefined;
    asked.set(id, (given) => {
      answer ??= given;
      wakeup.notify();
    });
    signal?.addEventListener("abort", wakeup.notify);
    try {
      signal?.throwIfAborted();
      await send(peer, { type: "call", id, request });
      await wakeup.wait(CHECK_MS, { keepAlive: true });
      while (!answer && (await peers.isAlive(peer))) {
        await send(peer, { type: signal?.aborted ? "abort_call" : "check_call", id });
        await wakeup.wait(CHECK_MS, { keepAlive: true });
      }
    } finally {
      asked.delete(id);
      signal?.removeEventListener("abort", wakeup.notify);
    }
    const error = answer ? answer.error : UNANSWERED;
    if (error) throw new PerdureError(error.code, error.message);
    return answer?.value;
  };
}
