import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { TranscriptMessage } from "../../api/completion.js";
import type { Batch, LocalSessions } from "../../api/local-sessions.js";
import type { Session } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import type { KnownCalls } from "./history.js";
import { positionOf, responseId } from "./ids.js";
import { ResponseFold } from "./response-fold.js";
import { findConversation, findResponse, sessionAt } from "./response-log.js";
import type { Setup } from "./response-object.js";
import { NO_WAITS, type Plan, planOf, waitsOf } from "./response-plan.js";
import { RESPONSE, type ResponseRecord, recordIn, recordsOf, type StoredResponse, setupOf } from "./response-record.js";
import type { Approval } from "./response-request.js";

export interface Start extends Pick<StoredResponse, "model" | "previous" | "background" | "metadata"> {
  conversation: string | undefined;
  setup: Setup;
  /** The configured instructions, which go in front of the request's. */
  preamble: string | undefined;
  messages: TranscriptMessage[];
  approvals: Approval[];
}

const NO_SETUP: Setup = { instructions: null, tools: [] };

function digestOf(messages: readonly TranscriptMessage[]): string {
  return createHash("sha256").update(JSON.stringify(messages)).digest("base64url").slice(0, 22);
}

/** Whether a later response has gone on from this one. */
export async function hasSuccessor(sessions: LocalSessions, record: ResponseRecord): Promise<boolean> {
  for await (const later of recordsOf(sessions, record.session, record.seq)) {
    if (!later.withdrawn && (later.previous ?? responseId(record)) === responseId(record)) return true;
  }
  return false;
}

/** The whole request as one batch: its record, its model, instructions and tools, and its input. */
async function batchOf(sessions: LocalSessions, session: Session, start: Start, plan: Plan): Promise<Batch> {
  const { model, previous, background, metadata, messages, setup } = start;
  const { resumes, pending, message, ...changes } = plan;
  const { value: last } = await recordsOf(sessions, session.id).next();
  const before = last ? await setupOf(sessions, session.id, last) : undefined;
  const { instructions, tools } = before?.setup ?? NO_SETUP;
  const joined = setup.instructions && [start.preamble, setup.instructions].filter(Boolean).join("\n\n");
  const data: StoredResponse = {
    version: 1,
    session: session.id,
    model,
    previous,
    inConversation: start.conversation !== undefined,
    background,
    metadata,
    setup: before && isDeepStrictEqual(before.setup, setup) ? before.at : setup,
    ...(resumes !== undefined && { resumes }),
    pending,
    sends: message !== undefined,
    input: { length: messages.length, digest: digestOf(messages) },
  };
  return {
    ...changes,
    annotation: { topic: RESPONSE, data },
    configure: {
      ...(model !== session.model && { model }),
      ...(instructions !== setup.instructions && { instructions: joined }),
      ...(!isDeepStrictEqual(tools, setup.tools) && { callerTools: setup.tools }),
    },
    message: message && { ...message, key: responseId({ session: session.id, seq: session.head + 1 }) },
  };
}

type Submitted = ResponseRecord | undefined;

/** Resolves once the request is stored and its run is under way. */
export async function startResponse(sessions: LocalSessions, start: Start): Promise<ResponseFold> {
  const { previous, conversation, messages, approvals, model } = start;
  const planIn = async (session: Session, input = messages, earlier?: KnownCalls): Promise<Plan> =>
    planOf(input, approvals, await waitsOf(sessions, session), earlier);

  // A request that loses a race is prepared again, and must count against its owner's limits only once.
  let tries = 0;

  /** Stores the request in a session. Undefined when `planFor` declines the session as it then is. */
  async function submit(id: string, planFor: (session: Session) => Promise<Plan | undefined>): Promise<Submitted> {
    const [first] = await sessions.submit(id, async (session) => {
      const plan = await planFor(session);
      return plan && { ...(await batchOf(sessions, session, start, plan)), charge: tries++ === 0 };
    });
    return recordIn(first);
  }

  /** A session that was made for the request is deleted if the request is refused. */
  async function inNewSession(make: () => Promise<Session>, earlier?: KnownCalls): Promise<Submitted> {
    const plan = planOf(messages, approvals, NO_WAITS, earlier);
    const { id } = await make();
    return submit(id, async () => plan).catch(async (error: unknown) => {
      await sessions.delete(id);
      throw error;
    });
  }

  /** The first request to go on from a response does so in its session. Every other gets a fork. */
  async function afterResponse(id: string): Promise<Submitted> {
    const { session, fold } = await findResponse(sessions, id);
    const calls = fold.output.filter((item) => item.type === "function_call");
    const earlier = new Map(calls.map((call) => [call.call_id, `${call.name} ${call.arguments}`]));
    const record = await submit(session.id, async (now) =>
      (await hasSuccessor(sessions, fold.record)) ? undefined : planIn(now, messages, earlier),
    );
    if (record) return record;
    const at = fold.end;
    if (at === undefined) throw new PerdureError("conflict", `${id} is still in progress, so it can't be forked yet.`);
    return inNewSession(() => sessions.fork(session.id, { at }), earlier);
  }

  /**
   * Many clients name no response, and send their last input again with its calls and their outputs after it. When
   * that input is unchanged, the run that waits for those outputs gets them.
   */
  async function inWaitingRun(): Promise<Submitted> {
    const split = messages.findLastIndex(({ role }) => role === "assistant");
    const latest = messages.slice(split + 1);
    const call = latest.find((message) => message.role === "tool")?.call ?? "";
    const session = await sessionAt(sessions, positionOf("call", call));
    if (!session) return undefined;
    const input = { length: split, digest: digestOf(messages.slice(0, split)) };
    return submit(session.id, async (now) => {
      const waits = await waitsOf(sessions, now);
      const { value: last } = await recordsOf(sessions, now.id).next();
      return waits.calls.has(call) && isDeepStrictEqual(last?.input, input)
        ? planOf(latest, approvals, waits)
        : undefined;
    });
  }

  async function store(): Promise<Submitted> {
    if (previous !== null) return afterResponse(previous);
    if (conversation !== undefined) return submit((await findConversation(sessions, conversation)).id, planIn);
    return (await inWaitingRun()) ?? inNewSession(() => sessions.create({ model }));
  }

  const record = await store();
  if (!record) throw new Error("The response's record was not stored.");
  return new ResponseFold(record, start.setup);
}
