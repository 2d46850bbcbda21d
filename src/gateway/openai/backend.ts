import { PassThrough } from "node:stream";
import {
  type CompletionRequest,
  type ModelCatalog,
  type ModelOutcome,
  type Sampling,
  streamedText,
} from "../../api/completion.js";
import { PerdureError } from "../../base/errors.js";
import { callsOf } from "../../session/format/calls.js";
import { demandsInWords, mayBeFenced, unfenced, unmetDemands } from "./demands.js";
import { modelError, OpenAiError } from "./errors.js";
import type { Call } from "./http.js";

export const CONFIGURED = "perdure";

export function modelId(models: ModelCatalog, name: string): string {
  const id = name === CONFIGURED ? (models.defaultId ?? "offline") : name;
  const problem = models.problem(id);
  if (problem === undefined) return id;
  const hint = name === CONFIGURED ? "" : ` The name ${CONFIGURED} means the configured model.`;
  throw new OpenAiError(404, "model_not_found", problem + hint, { param: "model" });
}

export type Reply = Extract<ModelOutcome, { kind: "reply" }> & { notApplied: (keyof Sampling)[]; warnings: string[] };
export type ReplyRequest = Omit<CompletionRequest, "onText" | "onDropped" | "onWarning" | "signal"> & {
  oneCall: boolean;
};

/** The pieces of a caller-held reply's text, and then the reply. */
export async function* callerHeld(
  { sessions, owner, signal }: Call,
  request: ReplyRequest,
): AsyncGenerator<string | Reply> {
  const model = modelId(sessions.catalog, request.model);
  const pieces = new PassThrough({ objectMode: true });
  const cacheKey = request.cacheKey && `${request.cacheKey}/${owner}`;
  const { sampling = {} } = request;
  const messages = [...demandsInWords(sampling), ...request.messages];
  const dropped = new Set<keyof Sampling>();
  const warnings = new Set<string>();
  sessions
    .complete({
      ...request,
      model,
      messages,
      cacheKey,
      signal,
      onDropped: (setting) => dropped.add(setting),
      onWarning: (text) => warnings.add(text),
      onText: (text) => pieces.write(text),
    })
    .then((outcome) => pieces.end(outcome))
    .catch((error: Error) => pieces.destroy(error));
  let held: string | undefined = "";
  for await (const piece of pieces as AsyncIterable<string | ModelOutcome>) {
    if (typeof piece === "string") {
      const text: string = (held ?? "") + piece;
      held = held !== undefined && mayBeFenced(sampling, text) ? text : undefined;
      if (held === undefined) yield text;
    } else if (piece.kind === "failure") throw modelError(piece.failure);
    else if (piece.kind === "aborted") throw new PerdureError("unavailable", "The request was closed.");
    else {
      const [first] = callsOf(piece.parts);
      let parts = piece.parts.filter((part) => !request.oneCall || part.type !== "call" || part === first);
      if (held) {
        const text = unfenced(held);
        parts = [{ type: "text", text }, ...parts.filter((part) => part.type !== "text")];
        yield text;
      }
      // A demand counts by its result, whether or not the provider took it.
      const knobs = [...dropped].filter((setting) => setting !== "toolChoice" && setting !== "responseFormat");
      const isWhole = piece.finish !== "length" && piece.finish !== "filtered";
      const unmet = isWhole ? unmetDemands(sampling, parts, streamedText(parts)) : [];
      yield { ...piece, parts, notApplied: [...knobs, ...unmet], warnings: [...warnings] };
    }
  }
}

/** The fields of an answer that say how it falls short of the request. `notApplied` is in the caller's words. */
export function shortfallFields(
  notApplied: readonly string[],
  { warnings }: Reply,
): { not_applied?: string[]; warnings?: string[] } {
  return {
    ...(notApplied.length > 0 && { not_applied: notApplied.toSorted() }),
    ...(warnings.length > 0 && { warnings }),
  };
}

export function unixTime(ms: number = Date.now()): number {
  return Math.floor(ms / 1000);
}
