import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Session } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { chargeRequest } from "../../runtime/access/owner-limits.js";
import type { TranscriptMessage } from "../../runtime/completion/complete.js";
import type { Host } from "../../runtime/host.js";
import type { KnownCalls } from "./history.js";
import { placeOf, responseId } from "./ids.js";
import { type Marker, markersOf, type PlacedMarker, RESPONSE, setupOf, WITHDRAWN } from "./marker.js";
import type { ResponseFold } from "./response-fold.js";
import { findConversation, findResponse, newFold, ownSession } from "./response-log.js";
import type { Setup } from "./response-object.js";
import { type Plan, planOf, waitsOf } from "./response-plan.js";
import type { Approval } from "./response-request.js";

export interface Start extends Pick<Marker, "model" | "previous" | "background" | "metadata"> {
  conversation: string | undefined;
  setup: Setup;
  messages: TranscriptMessage[];
  approvals: Approval[];
}

const NO_SETUP: Setup = { instructions: null, tools: [] };
/** The record of a request that is going on from a response. One that a crash leaves counts for this long. */
const CLAIM = "response-claim";
const CLAIM_MS = 10_000;

function digestOf(messages: readonly TranscriptMessage[]): string {
  return createHash("sha256").update(JSON.stringify(messages)).digest("base64url").slice(0, 22);
}

/** The first response that went on from `marker`. The log's order decides between requests that race. */
export async function successorOf(host: Host, marker: PlacedMarker): Promise<number | undefined> {
  let first: number | undefined;
  for await (const later of markersOf(host, marker.session, marker.seq)) {
    if (!later.withdrawn && (later.previous ?? responseId(marker)) === responseId(marker)) first = later.seq;
  }
  return first;
}

/** Gives the session the request's model, instructions and tools. Returns what the marker keeps of them. */
async function configure(host: Host, session: Session, { model, setup }: Start): Promise<Marker["setup"]> {
  const { value: last } = await markersOf(host, session.id).next();
  const before = last ? await setupOf(host, session.id, last) : undefined;
  const { instructions, tools } = before?.setup ?? NO_SETUP;
  const own = setup.instructions && [host.settings.instructions, setup.instructions].filter(Boolean).join("\n\n");
  const changes = {
    ...(model !== session.model && { model }),
    ...(instructions !== setup.instructions && { instructions: own }),
  };
  if (Object.keys(changes).length > 0) await host.sessions(session.owner).update(session.id, changes);
  if (!isDeepStrictEqual(tools, setup.tools)) await host.setCallerTools(session.id, setup.tools);
  return before && isDeepStrictEqual(before.setup, setup) ? before.at : setup;
}

async function mark(host: Host, session: Session, start: Start, plan: Plan): Promise<PlacedMarker> {
  const { model, previous, background, metadata, messages } = start;
  const data: Marker = {
    version: 1,
    session: session.id,
    model,
    previous,
    inConversation: start.conversation !== undefined,
    background,
    metadata,
    setup: await configure(host, session, start),
    ...(plan.resumes !== undefined && { resumes: plan.resumes }),
    pending: plan.pending,
    sends: plan.message !== undefined,
    input: { length: messages.length, digest: digestOf(messages) },
  };
  const [entry] = await host.record(session.id, [{ type: "annotated", topic: RESPONSE, data }]);
  if (!entry) throw new Error("The marker was not stored.");
  return { ...data, seq: entry.seq, at: entry.at };
}

async function withdraw(host: Host, { session, seq }: PlacedMarker): Promise<void> {
  await host.record(session, [{ type: "annotated", topic: WITHDRAWN, data: { marker: seq } }]);
}

/** Approvals go before the message, which would deny them. Outputs go last, since they let the model go on. */
async function carryOut(host: Host, owner: string, marker: PlacedMarker, plan: Plan): Promise<void> {
  const sessions = host.sessions(owner);
  try {
    if (!plan.message) await chargeRequest(host.records, owner, Date.now());
    if (plan.history.length > 0) await host.record(marker.session, plan.history);
    for (const { id, ...settlement } of plan.approvals) await sessions.settle(marker.session, id, settlement);
    if (plan.message) await sessions.send(marker.session, { ...plan.message, key: responseId(marker) });
    for (const { call, text } of plan.outputs) {
      if (!(await host.provide(marker.session, call, text))) {
        throw new PerdureError("conflict", "A call stopped waiting for its output while the request was under way.");
      }
    }
  } catch (error) {
    await withdraw(host, marker);
    throw error;
  }
}

/** In a session that is made for this response, and is not left behind if the request is refused. */
async function startIn(
  host: Host,
  owner: string,
  start: Start,
  earlier: KnownCalls,
  make: () => Promise<Session>,
): Promise<PlacedMarker> {
  const plan = await planOf(host, start.messages, start.approvals, await waitsOf(host, undefined), earlier);
  const session = await make();
  try {
    const marker = await mark(host, session, start, plan);
    await carryOut(host, owner, marker, plan);
    return marker;
  } catch (error) {
    await host.sessions(owner).delete(session.id);
    throw error;
  }
}

/**
 * Does `work` if no other request goes on from `marker`, or is about to. One that lost only in the log would by then
 * have given the winner's run its own model, instructions and tools.
 */
async function ifFirst<T>(host: Host, marker: PlacedMarker, work: () => Promise<T>): Promise<T | undefined> {
  const { records } = host;
  const key = responseId(marker);
  const held = await records.get(CLAIM, key);
  if (held && Date.now() - Number(held.value) < CLAIM_MS) return undefined;
  const options = { ifVersion: held?.version ?? 0, session: marker.session };
  if (!(await records.put(CLAIM, key, Date.now(), options))) return undefined;
  try {
    return (await successorOf(host, marker)) === undefined ? await work() : undefined;
  } finally {
    // What was stored must not be reported as failed, and a claim that is left runs out.
    await records.remove(CLAIM, key).catch(() => undefined);
  }
}

async function goOnFrom(host: Host, owner: string, start: Start, previous: string): Promise<PlacedMarker> {
  const { session, fold } = await findResponse(host, owner, previous);
  const calls = fold.output.filter((item) => item.type === "function_call");
  const earlier = new Map(calls.map((call) => [call.call_id, `${call.name} ${call.arguments}`]));
  const inPlace = await ifFirst(host, fold.marker, async () => {
    const plan = await planOf(host, start.messages, start.approvals, await waitsOf(host, session), earlier);
    const marker = await mark(host, session, start, plan);
    if ((await successorOf(host, fold.marker)) !== marker.seq) return void (await withdraw(host, marker));
    await carryOut(host, owner, marker, plan);
    return marker;
  });
  if (inPlace) return inPlace;
  const at = fold.end;
  if (at === undefined)
    throw new PerdureError("conflict", `${previous} is still in progress, so it can't be forked yet.`);
  return startIn(host, owner, start, earlier, () => host.sessions(owner).fork(session.id, { at }));
}

/**
 * Many clients name no response, and send their last input again with its calls and their outputs after it. When that
 * input is unchanged, the run that waits for those outputs gets them.
 */
async function resent(host: Host, owner: string, start: Start): Promise<PlacedMarker | undefined> {
  const split = start.messages.findLastIndex(({ role }) => role === "assistant");
  const news = start.messages.slice(split + 1);
  const call = news.find((message) => message.role === "tool")?.call ?? "";
  const session = await ownSession(host, owner, placeOf("call", call));
  const waits = await waitsOf(host, session);
  if (!session || !waits.calls.has(call)) return undefined;
  const { value: last } = await markersOf(host, session.id).next();
  if (last?.input.length !== split || last.input.digest !== digestOf(start.messages.slice(0, split))) return undefined;
  return goOnIn(host, session, start, news);
}

async function goOnIn(
  host: Host,
  session: Session,
  start: Start,
  messages: TranscriptMessage[],
): Promise<PlacedMarker> {
  const plan = await planOf(host, messages, start.approvals, await waitsOf(host, session), new Map());
  const marker = await mark(host, session, start, plan);
  await carryOut(host, session.owner, marker, plan);
  return marker;
}

async function place(host: Host, owner: string, start: Start): Promise<PlacedMarker> {
  if (start.previous !== null) return goOnFrom(host, owner, start, start.previous);
  if (start.conversation !== undefined) {
    return goOnIn(host, await findConversation(host, owner, start.conversation), start, start.messages);
  }
  const create = (): Promise<Session> => host.sessions(owner).create({ model: start.model });
  return (await resent(host, owner, start)) ?? startIn(host, owner, start, new Map(), create);
}

/** Resolves once the request is stored and its run is under way. */
export async function startResponse(host: Host, owner: string, start: Start): Promise<ResponseFold> {
  return newFold(await place(host, owner, start), start.setup);
}
