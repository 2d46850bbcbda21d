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

/** One run of an MCP tool: from its start or from a person's answer, to its result or its next question. */
export class Call {
  readonly #tool: ListedTool;
  readonly #args: JsonObject;
  readonly #server: Server;
  readonly #link: Link;
  readonly #context: RunContext;

  constructor(tool: ListedTool, args: JsonObject, to: { server: Server; link: Link }, context: RunContext) {
    this.#tool = tool;
    this.#args = args;
    this.#server = to.server;
    this.#link = to.link;
    this.#context = context;
  }

  async run(): Promise<ToolResult | Asking> {
    const { answered } = this.#context;
    this.#dropAbandoned();
    if (!answered) return this.#send({}, 0);
    const progress = Progress.parse(JSON.parse(answered.progress));
    const [[name, form] = ["", Form.parse({})], ...forms] = progress.forms;
    if (containsMask(answered.text ?? ""))
      return this.#ask(progress, "That answer holds a secret, which is never stored, so it was not passed on.");
    const filled = withAnswer(form, progress.values, answered.text);
    if ("values" in filled) return this.#ask({ ...progress, values: filled.values }, filled.wrong);
    if (progress.held) return this.#answerHeld(form, filled.result);
    const inputResponses = { ...progress.inputResponses, [name]: filled.result };
    if (forms.length > 0) return this.#ask({ ...progress, forms, values: [], inputResponses });
    return this.#send({ inputResponses, requestState: progress.requestState }, 0);
  }

  /** A run that was cancelled at a question has left its request open. */
  #dropAbandoned(): void {
    for (const [key, request] of this.#link.waiting) {
      if (request.run === this.#context.header.run?.id) continue;
      request.cancel();
      this.#link.waiting.delete(key);
    }
  }

  async #send(more: JsonObject, round: number): Promise<ToolResult | Asking> {
    const { signal, header } = this.#context;
    const params = { arguments: this.#args, ...more };
    const request = new OpenRequest(await this.#link.connected(signal), this.#tool, params, header.run?.id);
    return this.#follow(request, undefined, round);
  }

  async #follow(request: OpenRequest, answer: ElicitResult | undefined, round: number): Promise<ToolResult | Asking> {
    const turn: Turn = await request.next(answer, this.#server.entry.timeoutMs, this.#context.signal);
    if ("result" in turn)
      return turn.result.resultType === "input_required" ? this.#nextRound(turn.result, round) : resultOf(turn.result);
    const form = Form.parse(turn.question);
    const late = this.#link.lateAnswers.get(this.#keyOf(form));
    if (this.#link.lateAnswers.delete(this.#keyOf(form))) return this.#follow(request, late, round);
    this.#link.waiting.set(this.#context.idempotencyKey, request);
    return this.#ask({ forms: [["", form]], values: [], inputResponses: {}, held: true });
  }

  async #nextRound({ inputRequests, requestState: state }: JsonObject, round: number): Promise<ToolResult | Asking> {
    const requestState = typeof state === "string" ? state : undefined;
    const forms = Object.entries(isObject(inputRequests) ? inputRequests : {}).map(
      ([name, request]): [string, Form] => {
        const { method, params } = isObject(request) ? request : ({} as JsonObject);
        if (method !== "elicitation/create") throw new Error(`it asked for ${method}, which Perdure does not offer`);
        return [name, Form.parse(isObject(params) ? params : {})];
      },
    );
    if (forms.length > 0) return this.#ask({ forms, values: [], inputResponses: {}, requestState, held: false });
    if (round >= MOST_ROUNDS) throw new Error(`it gave no result in ${MOST_ROUNDS} rounds`);
    await pause(ROUND_PAUSE_MS, this.#context.signal);
    return this.#send({ requestState }, round + 1);
  }

  async #answerHeld(form: Form, answer: ElicitResult): Promise<ToolResult | Asking> {
    const request = this.#link.waiting.get(this.#context.idempotencyKey);
    this.#link.waiting.delete(this.#context.idempotencyKey);
    if (request?.isWaiting) return this.#follow(request, answer, 0);
    request?.cancel();
    if (answer.action !== "accept") return failure("The user declined the server's question, and the call has ended.");
    this.#link.lateAnswers.set(this.#keyOf(form), answer);
    const { readOnlyHint, idempotentHint } = this.#tool.annotations ?? {};
    if (readOnlyHint || idempotentHint) return this.#send({}, 0);
    return failure(request?.result ? `${TOO_LATE}\nThe server said: ${resultOf(request.result).output}` : TOO_LATE);
  }

  #keyOf(form: Form): string {
    return digest([this.#tool.name, this.#args, form]);
  }

  #ask(progress: Progress, wrong?: string): Asking {
    const json = JSON.stringify(progress);
    if (json.length > MAX_PROGRESS) throw new Error("its question is too large to store");
    const form = progress.forms[0]?.[1] ?? Form.parse({});
    return { ask: questionOf(this.#server.name, form, progress.values, wrong), progress: json };
  }
}
