import { PassThrough } from "node:stream";
import { PerdureError } from "../../base/errors.js";
import type { Settings } from "../../config/settings.js";
import type { ModelOutcome, Models } from "../../model/model.js";
import { chargeRequest } from "../../runtime/access/owner-limits.js";
import { answer } from "../../runtime/completion/complete.js";
import type { Host } from "../../runtime/host.js";
import { DAILY_COST, dailyCostKey } from "../../session/fold/projection.js";
import { callsOf } from "../../session/format/calls.js";
import { ADMIN } from "../../session/format/state.js";
import { modelError, OpenAiError } from "./errors.js";

export interface Backend {
  settings: Settings;
  models: Models;
  /** Without one, only the caller can hold a conversation. */
  host?: Host;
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
export type Question = Omit<Parameters<typeof answer>[2], "onText" | "signal"> & { model: string; oneCall: boolean };

/** The pieces of a caller-held reply's text, and then the reply. Only an owner's limits touch the store. */
export async function* callerHeld(
  backend: Backend,
  owner: string,
  question: Question,
  signal: AbortSignal,
): AsyncGenerator<string | Reply> {
  const model = await backend.models.get(modelId(backend, question.model));
  const counters = owner === ADMIN ? undefined : backend.host?.records;
  if (counters) await chargeRequest(counters, owner, Date.now());
  const pieces = new PassThrough({ objectMode: true });
  const cacheKey = question.cacheKey && `${question.cacheKey}/${owner}`;
  answer(model, backend.settings, { ...question, cacheKey, signal, onText: (text) => pieces.write(text) })
    .then(async (outcome) => {
      const cost = outcome.kind === "reply" ? outcome.usage.cost : 0;
      if (cost > 0) await counters?.add(DAILY_COST, dailyCostKey(owner, Date.now()), cost);
      pieces.end(outcome);
    })
    .catch((error: Error) => pieces.destroy(error));
  for await (const piece of pieces as AsyncIterable<string | ModelOutcome>) {
    if (typeof piece === "string") yield piece;
    else if (piece.kind === "failure") throw modelError(piece.failure);
    else if (piece.kind === "aborted") throw new PerdureError("unavailable", "The request was closed.");
    else {
      const [first] = callsOf(piece.parts);
      yield {
        ...piece,
        parts: piece.parts.filter((part) => !question.oneCall || part.type !== "call" || part === first),
      };
    }
  }
}

export function unixTime(ms: number = Date.now()): number {
  return Math.floor(ms / 1000);
}
