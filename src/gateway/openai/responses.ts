import { randomBytes } from "node:crypto";
import { checkSizes, streamedText } from "../../api/completion.js";
import type { LocalSessions } from "../../api/local-sessions.js";
import { PerdureError } from "../../base/errors.js";
import { callsOf } from "../../session/format/calls.js";
import { abortWith } from "../abort.js";
import { CONFIGURED, callerHeld, modelId, shortfallFields, unixTime } from "./backend.js";
import { invalid, NO_RETRY, OpenAiError, unsupported } from "./errors.js";
import { toolSpecs } from "./fields.js";
import { type App, type Call, route, streamOf } from "./http.js";
import { ResponseEvents } from "./response-events.js";
import { findResponse, followResponse, readResponse } from "./response-log.js";
import {
  ending,
  endingAfter,
  itemId,
  messageItem,
  type OutputItem,
  type Progress,
  ResponseObject,
  responseObject,
} from "./response-object.js";
import { waitsOf } from "./response-plan.js";
import { itemsOf, ResponseRequest, SAMPLING_PARAMS, samplingOf, transcriptOf } from "./response-request.js";
import { hasSuccessor, type Start, startResponse } from "./response-start.js";

function startOf({ sessions, settings }: Call, request: ResponseRequest): Start {
  const items = itemsOf(request);
  const previous = request.previous_response_id ?? null;
  const conversation = typeof request.conversation === "string" ? request.conversation : request.conversation?.id;
  if (previous !== null && conversation !== undefined) {
    throw invalid("conversation", "Give 'previous_response_id' or 'conversation', not both.");
  }
  const messages = transcriptOf(items);
  checkSizes([{ role: "system", text: request.instructions ?? "" }, ...messages], settings.limits);
  return {
    model: modelId(sessions.catalog, request.model ?? CONFIGURED),
    previous,
    conversation,
    background: request.background === true,
    metadata: request.metadata ?? {},
    setup: { instructions: request.instructions?.toWellFormed() || null, tools: toolSpecs(request.tools ?? []) },
    preamble: settings.instructions,
    messages,
    approvals: items.filter((item) => item.type === "mcp_approval_response"),
  };
}

function refuseForSessions(request: ResponseRequest, start: Start): void {
  const sampling = samplingOf(request, start.setup.tools);
  const chosen = Object.entries(SAMPLING_PARAMS).find(([name]) => Reflect.get(sampling, name) !== undefined)?.[1];
  const param = chosen ?? (request.parallel_tool_calls === false ? "parallel_tool_calls" : undefined);
  if (param)
    throw unsupported(param, "a stored response is a run of the agent, which sets this itself. Use store: false");
}

/** With `store: false` there is no session, so it is the caller-held mode in another shape. */
async function* unstored(call: Call, request: ResponseRequest, start: Start): AsyncGenerator<Progress> {
  const needsStore = (["previous_response_id", "conversation", "background"] as const).find((name) => request[name]);
  if (needsStore) throw unsupported(needsStore, "it needs a stored session, and 'store' is false");
  if (request.truncation === "auto") throw unsupported("truncation", "only a stored session is compacted");
  if (start.approvals.length > 0) throw invalid("input", "With store: false no approval can be waiting.");
  const { model, metadata, setup } = start;
  const id = `resp_${randomBytes(16).toString("hex")}`;
  const nothingKept = { store: false, background: false, previous_response_id: null, conversation: null };
  const heading = { id, created_at: unixTime(), model, metadata, ...setup, ...nothingKept };
  const replyRequest = {
    model,
    messages: [{ role: "system" as const, text: setup.instructions ?? "" }, ...start.messages],
    tools: setup.tools,
    sampling: samplingOf(request, setup.tools),
    cacheKey: request.prompt_cache_key ?? undefined,
    oneCall: request.parallel_tool_calls === false,
  };
  let begun = false;
  for await (const piece of callerHeld(call, replyRequest)) {
    if (!begun) yield { type: "state", response: responseObject(heading, ending("in_progress"), [], undefined) };
    begun = true;
    if (typeof piece === "string") {
      yield { type: "text", text: piece };
      continue;
    }
    const text = streamedText(piece.parts);
    const output: OutputItem[] = text === "" ? [] : [messageItem(itemId("msg", id, 0), text)];
    for (const { nativeId, name, args, unparsed } of callsOf(piece.parts)) {
      const made = { call_id: nativeId, name, arguments: unparsed ?? JSON.stringify(args) };
      output.push({ type: "function_call", id: itemId("fc", id, output.length), status: "completed", ...made });
    }
    for (const item of output) yield { type: "item", item };
    const response = responseObject(heading, endingAfter(piece.finish), output, piece.usage);
    const params = piece.notApplied.map((setting): string => Reflect.get(SAMPLING_PARAMS, setting));
    yield { type: "state", response: { ...response, ...shortfallFields(params, piece) } };
  }
}

async function* stored({ sessions, signal, stopping }: Call<LocalSessions>, start: Start): AsyncGenerator<Progress> {
  const fold = await startResponse(sessions, start);
  const leave = new AbortController();
  try {
    yield* followResponse(sessions, fold, abortWith(leave, signal, stopping));
  } finally {
    leave.abort();
  }
}

async function finalResponse(progress: AsyncIterable<Progress>): Promise<ResponseObject> {
  for await (const step of progress) {
    if (step.type !== "state") continue;
    const { id, status, error, background } = step.response;
    // The run has had its retries, and may have had effects.
    if (error) throw new OpenAiError(502, "run_failed", `${error.message} (${id})`, { headers: NO_RETRY });
    if (status !== "in_progress" || background) return step.response;
  }
  throw new Error("The response's progress ended with no result.");
}

/** A response that ended to wait for the caller still has a run, and that is cancelled too. */
async function cancel(sessions: LocalSessions, id: string): Promise<ResponseObject> {
  const { session, fold } = await findResponse(sessions, id);
  if (!fold.active) throw new PerdureError("conflict", `${id} is queued behind another run. Cancel that one first.`);
  const { reply } = await waitsOf(sessions, session);
  const waits = reply !== undefined && reply <= (fold.end ?? 0) && !(await hasSuccessor(sessions, fold.record));
  if (fold.end === undefined || waits) await sessions.cancel(session.id);
  return (await readResponse(sessions, fold.record)).response();
}

export function responseRoutes(app: App<LocalSessions>): void {
  route(app, "post", "/v1/responses", {
    summary: "Run the agent on a conversation that the server holds",
    body: ResponseRequest,
    answer: ResponseObject,
    streams: true,
    handle(call, { body }) {
      const start = startOf(call, body);
      if (body.store !== false) refuseForSessions(body, start);
      const progress = body.store === false ? unstored(call, body, start) : stored(call, start);
      if (!body.stream) return finalResponse(progress);
      const events = new ResponseEvents();
      return streamOf(call, events.frames(progress), (error) => events.failure(error));
    },
  });
  route(app, "get", "/v1/responses/{response}", {
    summary: "Retrieve a response",
    answer: ResponseObject,
    async handle({ sessions }, { id, query }) {
      const { fold } = await findResponse(sessions, id);
      if (query.stream === "true") throw unsupported("stream", "follow /v1/sessions/{id}/events instead");
      return fold.response();
    },
  });
  route(app, "post", "/v1/responses/{response}/cancel", {
    summary: "Stop a response's run",
    answer: ResponseObject,
    handle: ({ sessions }, { id }) => cancel(sessions, id),
  });
}
