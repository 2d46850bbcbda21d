import { findExactly, keyOf } from "../../api/named-session.js";
import type { Session } from "../../api/views.js";
import { abortWith } from "../abort.js";
import { eventStream, type Frame } from "../event-stream.js";
import type { Call } from "../route.js";
import { historyOf } from "./history.js";
import type { ChatRequest, HistoryQuery } from "./protocol.js";
import { answerChunks } from "./stream.js";
import { type Submitted, submit } from "./submit.js";
import { clientIdOf, inputOf, turnsBackwards } from "./turns.js";

type ChatCall<Query = unknown> = Call<"/:chatId", Query>;

const MOST_REMEMBERED = 10_000;
/** By session, how far its log was given to a client. What is forgotten costs one needless replay. */
const delivered = new Map<string, number>();

function markDelivered(session: string, seq: number): void {
  const furthest = Math.max(seq, delivered.get(session) ?? 0);
  delivered.delete(session);
  delivered.set(session, furthest);
  for (const oldest of delivered.keys()) if (delivered.size <= MOST_REMEMBERED || !delivered.delete(oldest)) break;
}

async function* framesOf(call: Call, submitted: Submitted, onEnd: () => void): AsyncGenerator<Frame> {
  const { sessions, stopping } = call;
  const reading = new AbortController();
  const signal = abortWith(reading, stopping, call.signal);
  try {
    const chunks = answerChunks({
      ...submitted,
      sessions,
      signal,
      onEnd: (seq) => markDelivered(submitted.session, seq),
    });
    for await (const chunk of chunks) {
      if (["finish", "abort", "error"].includes(chunk.type)) onEnd();
      yield { data: JSON.stringify(chunk) };
    }
  } catch (error) {
    // A stream that just ended would read as a whole answer.
    yield { data: JSON.stringify({ type: "error", errorText: call.explain(signal.reason ?? error) }) };
  } finally {
    reading.abort();
  }
  yield { data: "[DONE]" };
}

async function respond(call: Call, submitted: Submitted, onEnd = (): void => {}): Promise<Response> {
  const response = await eventStream(framesOf(call, submitted, onEnd), { signal: call.signal });
  response.headers.set("x-vercel-ai-ui-message-stream", "v1");
  return response;
}

function chatOf({ sessions, params }: ChatCall): Promise<Session | undefined> {
  return findExactly(sessions, keyOf(params.chatId, "chat id"));
}

export async function chat(call: Call<string, unknown, ChatRequest>): Promise<Response> {
  const { sessions, body, signal, stopping } = call;
  const submitted = await submit(sessions, body);
  if (!body.stopOnDisconnect) return respond(call, submitted);
  const cancel = (): void => void (stopping.aborted || sessions.cancel(submitted.session).catch(call.explain));
  if (signal.aborted) cancel();
  else signal.addEventListener("abort", cancel);
  return respond(call, submitted, () => signal.removeEventListener("abort", cancel));
}

/** Replays the last answer while its run is under way, and also if it ended while the client was reconnecting. */
export async function resume(call: ChatCall): Promise<Response | undefined> {
  const { sessions } = call;
  const session = await chatOf(call);
  if (!session) return undefined;
  const { id, head, status } = session;
  const { value: turn } = await turnsBackwards(sessions, id, head + 1, ["run_ended"]).next();
  const ending = turn?.entries.find(({ type }) => type === "run_ended");
  // Between two runs, the answer to come is the next input's.
  const [next] = status === "running" && (!turn || ending) ? await sessions.inbox(id) : [];
  if (next) return respond(call, { session: id, input: next.seq });
  if (!turn) return undefined;
  const missed = ending && ending.at >= performance.timeOrigin && ending.seq > (delivered.get(id) ?? 0);
  const wanted = ending
    ? missed && (await clientIdOf(sessions, id, turn.opening))
    : status === "running" || status === "waiting";
  return wanted ? respond(call, { session: id, input: inputOf(turn.opening) }) : undefined;
}

/** A chat that has no session yet has an empty history. */
export async function history(call: ChatCall<HistoryQuery>): Promise<object> {
  const session = await chatOf(call);
  if (!session) return { messages: [], next: null, status: "idle", pending: [] };
  const page = await historyOf(call.sessions, session, call.basePath, call.query);
  if (call.query.before === undefined) markDelivered(session.id, session.head);
  return { ...page, status: session.status, pending: session.pending };
}

export async function stop(call: ChatCall): Promise<void> {
  const session = await chatOf(call);
  if (session) await call.sessions.cancel(session.id);
}
