import { PassThrough } from "node:stream";
import type { CompletionRequest, ModelCatalog, ModelOutcome } from "../../api/completion.js";
import { PerdureError } from "../../base/errors.js";
import { callsOf } from "../../session/format/calls.js";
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

export type Reply = Extract<ModelOutcome, { kind: "reply" }>;
export type ReplyRequest = Omit<CompletionRequest, "onText" | "signal"> & { oneCall: boolean };

/** The pieces of a caller-held reply's text, and then the reply. */
export async function* callerHeld(
  { sessions, owner, signal }: Call,
  request: ReplyRequest,
): AsyncGenerator<string | Reply> {
  const model = modelId(sessions.catalog, request.model);
  const pieces = new PassThrough({ objectMode: true });
  const cacheKey = request.cacheKey && `${request.cacheKey}/${owner}`;
  sessions
    .complete({ ...request, model, cacheKey, signal, onText: (text) => pieces.write(text) })
    .then((outcome) => pieces.end(outcome))
    .catch((error: Error) => pieces.destroy(error));
  for await (const piece of pieces as AsyncIterable<string | ModelOutcome>) {
    if (typeof piece === "string") yield piece;
    else if (piece.kind === "failure") throw modelError(piece.failure);
    else if (piece.kind === "aborted") throw new PerdureError("unavailable", "The request was closed.");
    else {
      const [first] = callsOf(piece.parts);
      yield {
        ...piece,
        parts: piece.parts.filter((part) => !request.oneCall || part.type !== "call" || part === first),
      };
    }
  }
}

export function unixTime(ms: number = Date.now()): number {
  return Math.floor(ms / 1000);
}
