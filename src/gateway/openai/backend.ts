import { PassThrough } from "node:stream";
import type { CompletionRequest, Completions, ModelCatalog, ModelOutcome } from "../../api/completion.js";
import type { LocalSessions } from "../../api/local-sessions.js";
import { PerdureError } from "../../base/errors.js";
import type { Settings } from "../../config/settings.js";
import { callsOf } from "../../session/format/calls.js";
import { modelError, OpenAiError } from "./errors.js";

export type SessionsOf = (owner: string) => LocalSessions;

export interface Backend {
  settings: Settings;
  models: ModelCatalog;
  completions(owner: string): Completions;
  /** A stateless gateway has none. */
  sessions?: SessionsOf;
  /** Ends the answers that wait for a run. The run itself is stored, and goes on. */
  stopping?: AbortSignal;
  /** Gets the errors that are bugs. */
  onError?: (error: unknown) => void;
}

export const CONFIGURED = "perdure";

export function modelId({ models }: Backend, name: string): string {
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
  backend: Backend,
  owner: string,
  request: ReplyRequest,
  signal: AbortSignal,
): AsyncGenerator<string | Reply> {
  const model = modelId(backend, request.model);
  const pieces = new PassThrough({ objectMode: true });
  const cacheKey = request.cacheKey && `${request.cacheKey}/${owner}`;
  backend
    .completions(owner)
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
