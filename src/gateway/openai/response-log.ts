import type { LocalSessions } from "../../api/local-sessions.js";
import type { Session } from "../../api/views.js";
import { ignoring, PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { NO_RETRY, OpenAiError } from "./errors.js";
import { type LogPosition, positionOf, responseId } from "./ids.js";
import { ResponseFold } from "./response-fold.js";
import type { Progress } from "./response-object.js";
import { type ResponseRecord, recordAt, setupOf } from "./response-record.js";

const PAGE = 200;

export function notFound(what: "response" | "conversation", id: string): PerdureError {
  return new PerdureError("not_found", `There is no ${what} ${oneLine(id, 100)}.`);
}

/** Undefined when the id was malformed, or its session is gone or another owner's. */
export async function sessionAt(
  sessions: LocalSessions,
  position: LogPosition | undefined,
): Promise<Session | undefined> {
  return position && sessions.get(position.session).catch(ignoring("not_found"));
}

export async function findConversation(sessions: LocalSessions, id: string): Promise<Session> {
  const session = await sessionAt(sessions, positionOf("conv", id));
  if (!session) throw notFound("conversation", id);
  return session;
}

/** The response as it stands. */
export async function readResponse(sessions: LocalSessions, record: ResponseRecord): Promise<ResponseFold> {
  const fold = new ResponseFold(record, (await setupOf(sessions, record.session, record)).setup);
  for (let after: number | undefined = fold.after; after !== undefined && fold.end === undefined; ) {
    const page = await sessions.entries(record.session, { after, limit: PAGE });
    for (const entry of page) fold.add(entry);
    after = page.at(-1)?.seq;
  }
  return fold;
}

export async function findResponse(
  sessions: LocalSessions,
  id: string,
): Promise<{ session: Session; fold: ResponseFold }> {
  const position = positionOf("resp", id);
  const session = await sessionAt(sessions, position);
  const record = position && session && (await recordAt(sessions, position));
  if (!session || record?.session !== session.id) throw notFound("response", id);
  return { session, fold: await readResponse(sessions, record) };
}

/** Follows a response that has just begun. Leaving does not stop its run. */
export async function* followResponse(
  sessions: LocalSessions,
  fold: ResponseFold,
  signal: AbortSignal,
): AsyncGenerator<Progress> {
  yield { type: "state", response: fold.response() };
  for await (const item of sessions.follow(fold.record.session, { after: fold.after, signal })) {
    if (item.type === "delta") {
      if (fold.active && item.kind === "text") yield { type: "text", text: item.text };
      continue;
    }
    if (item.type === "caught_up" || item.type === "model_failed" || item.type === "recovered")
      yield { type: "dropped" };
    if (item.type === "caught_up") continue;
    const known = fold.output.length;
    fold.add(item);
    for (const added of fold.output.slice(known)) yield { type: "item", item: added };
    if (fold.active && item.type === "retry_scheduled") yield { type: "state", response: fold.response() };
    if (fold.end === undefined) continue;
    yield { type: "state", response: fold.response() };
    return;
  }
  const id = responseId(fold.record);
  if (!(await sessionAt(sessions, fold.record))) throw notFound("response", id);
  const message = `The gateway is stopping. The run is stored and will go on: retrieve ${id} for its result.`;
  throw new OpenAiError(503, "unavailable", message, { headers: NO_RETRY });
}
