import type { ElicitResult } from "@modelcontextprotocol/client";
import { z } from "zod";
import { isObject } from "../../base/json.js";
import { pause } from "../../base/wait.js";
import { JsonObject } from "../../session/format/content.js";
import { containsMask } from "../../session/format/mask.js";
import { failure } from "../define.js";
import { digest } from "../text.js";
import type { Asking, RunContext, ToolResult } from "../tool.js";
import { resultOf } from "./content.js";
import type { Server } from "./entry.js";
import { Form, questionOf, Values, withAnswer } from "./form.js";
import type { Link } from "./link.js";
import type { ListedTool } from "./listing.js";
import { OpenRequest, type Turn } from "./open-request.js";

/** A server that keeps asking for another round without a question gets this many. */
const MOST_ROUNDS = 100;
const ROUND_PAUSE_MS = 250;
/** The progress is in the session's header, which must stay small. */
const MAX_PROGRESS = 200_000;

/** All that is needed to go on after an answer, in any process. */
const Progress = z.object({
  /** The forms that are still to fill in, by the server's name for each. */
  forms: z.array(z.tuple([z.string(), Form])),
  /** Of the first form. */
  values: Values,
  inputResponses: JsonObject,
  requestState: z.string().optional(),
  /** The server asked while it held the request open. */
  held: z.boolean(),
});
type Progress = z.infer<typeof Progress>;

const TOO_LATE =
  "The user answered the server's question, but the request was no longer open, so the call may be half done. " +
  "If it is safe to make the same call again, that question gets the same answer.";

type Target = { server: Server; link: Link };
type Outcome = ToolResult | Asking;

/** One run of an MCP tool: from its start or from a person's answer, to its result or its next question. */
export async function runCall(tool: ListedTool, args: JsonObject, to: Target, context: RunContext): Promise<Outcome> {
  const { server, link } = to;
  const { answered, signal, header, idempotencyKey } = context;
  const keyOf = (form: Form): string => digest([tool.name, args, form]);

  // A run that was cancelled at a question has left its request open.
  for (const [key, request] of link.waiting) {
    if (request.run === header.run?.id) continue;
    request.cancel();
    link.waiting.delete(key);
  }
  if (!answered) return send({}, 0);
  const progress = Progress.parse(JSON.parse(answered.progress));
  const [[name, form] = ["", Form.parse({})], ...forms] = progress.forms;
  if (containsMask(answered.text ?? ""))
    return ask(progress, "That answer holds a secret, which is never stored, so it was not passed on.");
  const filled = withAnswer(form, progress.values, answered.text);
  if ("values" in filled) return ask({ ...progress, values: filled.values }, filled.wrong);
  if (progress.held) return answerHeld(form, filled.result);
  const inputResponses = { ...progress.inputResponses, [name]: filled.result };
  if (forms.length > 0) return ask({ ...progress, forms, values: [], inputResponses });
  return send({ inputResponses, requestState: progress.requestState }, 0);

  async function send(more: JsonObject, round: number): Promise<Outcome> {
    const params = { arguments: args, ...more };
    const request = new OpenRequest(await link.connected(signal), tool, params, header.run?.id);
    return follow(request, undefined, round);
  }

  async function follow(request: OpenRequest, answer: ElicitResult | undefined, round: number): Promise<Outcome> {
    const turn: Turn = await request.next(answer, server.entry.timeoutMs, signal);
    if ("result" in turn)
      return turn.result.resultType === "input_required" ? nextRound(turn.result, round) : resultOf(turn.result);
    const form = Form.parse(turn.question);
    const late = link.lateAnswers.get(keyOf(form));
    if (link.lateAnswers.delete(keyOf(form))) return follow(request, late, round);
    link.waiting.set(idempotencyKey, request);
    return ask({ forms: [["", form]], values: [], inputResponses: {}, held: true });
  }

  async function nextRound({ inputRequests, requestState: state }: JsonObject, round: number): Promise<Outcome> {
    const requestState = typeof state === "string" ? state : undefined;
    const forms = Object.entries(isObject(inputRequests) ? inputRequests : {}).map(
      ([name, request]): [string, Form] => {
        const { method, params } = isObject(request) ? request : ({} as JsonObject);
        if (method !== "elicitation/create") throw new Error(`it asked for ${method}, which Perdure does not offer`);
        return [name, Form.parse(isObject(params) ? params : {})];
      },
    );
    if (forms.length > 0) return ask({ forms, values: [], inputResponses: {}, requestState, held: false });
    if (round >= MOST_ROUNDS) throw new Error(`it gave no result in ${MOST_ROUNDS} rounds`);
    await pause(ROUND_PAUSE_MS, signal);
    return send({ requestState }, round + 1);
  }

  async function answerHeld(form: Form, answer: ElicitResult): Promise<Outcome> {
    const request = link.waiting.get(idempotencyKey);
    link.waiting.delete(idempotencyKey);
    if (request?.isWaiting) return follow(request, answer, 0);
    request?.cancel();
    if (answer.action !== "accept") return failure("The user declined the server's question, and the call has ended.");
    link.lateAnswers.set(keyOf(form), answer);
    const { readOnlyHint, idempotentHint } = tool.annotations ?? {};
    if (readOnlyHint || idempotentHint) return send({}, 0);
    return failure(request?.result ? `${TOO_LATE}\nThe server said: ${resultOf(request.result).output}` : TOO_LATE);
  }

  function ask(progress: Progress, wrong?: string): Asking {
    const json = JSON.stringify(progress);
    if (json.length > MAX_PROGRESS) throw new Error("its question is too large to store");
    const form = progress.forms[0]?.[1] ?? Form.parse({});
    return { ask: questionOf(server.name, form, progress.values, wrong), progress: json };
  }
}
