import { AsyncLocalStorage } from "node:async_hooks";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { z } from "zod";
import type { Steps } from "../../api/steps.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { validate } from "../../base/validate.js";
import type { Mask } from "../../session/format/mask.js";
import { type Ending, roundName } from "./journal.js";
import { checkName, decode, encode } from "./values.js";

// The methods that a tool calls. They check and name what it asks for, and `DurableCall` does it.

export type Request = { name: string } & (
  | { kind: "step"; given: string; rerun: boolean; run(idempotencyKey: string): Promise<unknown> }
  | { kind: "wait"; event?: string; ms?: number }
  /** Asks for the loop's last round. */
  | { kind: "loop" }
  | { kind: "round"; loop: string; round: number; json: string | undefined; done: boolean }
);

export interface Performer {
  readonly mask: Mask;
  /** Whether the tool may run again from its top. */
  readonly reruns: boolean;
  /** Stands for this run of the tool, and holds nothing of it. */
  readonly token: symbol;
  perform(request: Request): Promise<Ending | undefined>;
}

const CENTURY_MS = 100 * 365 * 86_400_000;
const Milliseconds = z.number().min(0).max(CENTURY_MS, "must be at most 100 years");
const Callback = z.custom((value) => typeof value === "function", "must be a function");
const StepOptions = z.strictObject({ afterCrash: z.enum(["rerun", "report"]).optional() });
const WaitOptions = z.strictObject({
  timeoutMs: Milliseconds.optional(),
  schema: z.custom((value) => "~standard" in Object(value), "must be a Standard Schema").optional(),
});

const insideStep = new AsyncLocalStorage<symbol>();

function invalid(message: string): PerdureError {
  return new PerdureError("invalid", message);
}

/** A slash parts a loop from its rounds, and # begins the name of a wait. */
function escaped(name: string): string {
  return name.replace(/[%/#]/g, encodeURIComponent);
}

async function fitted<Value>(event: string, value: unknown, schema: StandardSchemaV1<unknown, Value>): Promise<Value> {
  const result = await schema["~standard"].validate(value);
  if (!result.issues) return result.value;
  const issues = result.issues.map(({ path = [], message }) => {
    const keys = path.map((part) => String(typeof part === "object" ? part.key : part));
    return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
  });
  throw invalid(`The value of the event "${event}" does not fit its schema: ${oneLine(issues.join("; "), 500)}`);
}

/** The steps of a call, or with `prefix` of one round of a loop. */
export function stepsOf(performer: Performer, prefix = ""): Steps {
  const { mask, token } = performer;
  const uses = new Map<string, number>();

  function count(name: string): number {
    const used = (uses.get(name) ?? 0) + 1;
    uses.set(name, used);
    return used;
  }

  function claim(given: string, what: string): string {
    const name = escaped(checkName(given, what, mask));
    if (count(name) === 1) return prefix + name;
    throw invalid(`The step name "${given}" is used twice in one call. Give each its own, such as "${given} 2".`);
  }

  function wait(method: string, event: string | undefined, ms: number | undefined): Promise<Ending | undefined> {
    if (!performer.reruns)
      throw invalid(
        `${method} needs a tool with afterCrash: "rerun", since after a wait the tool runs again from its top.`,
      );
    if (insideStep.getStore() === token) throw invalid(`${method} can't be used inside a step. Wait between steps.`);
    const label = `#${escaped(event ?? "")}#`;
    return performer.perform({ kind: "wait", name: prefix + label + count(label), event, ms });
  }

  return {
    async step(given, work, options = {}) {
      validate(Callback, work, "work of a step");
      const rerun = validate(StepOptions, options, "options of a step").afterCrash !== "report";
      const run = async (key: string): Promise<unknown> => insideStep.run(token, work, key);
      const ending = await performer.perform({ kind: "step", name: claim(given, "a step"), given, rerun, run });
      if (ending?.type !== "step_finished" || !ending.error) return decode(ending?.json);
      // Made from what is stored even the first time, so that the tool's `catch` takes the same path on every run.
      throw Object.assign(new Error(ending.error.message), ending.error);
    },

    async waitFor(event, options = {}) {
      checkName(event, "an event", mask);
      const { timeoutMs } = validate(WaitOptions, options, "options of waitFor");
      const json = (await wait("waitFor", event, timeoutMs))?.json;
      return json !== undefined && options.schema ? fitted(event, decode(json), options.schema) : decode(json);
    },

    async sleep(ms) {
      await wait("sleep", undefined, validate(Milliseconds, ms, "time to sleep"));
    },

    async loop(given, first, play) {
      validate(Callback, play, "round of a loop");
      const loop = claim(given, "a loop");
      const what = `The state of the loop "${given}"`;
      const stored = await performer.perform({ kind: "loop", name: loop });
      let last = stored?.type === "round_ended" ? stored : { round: 0, json: encode(first, what, mask), done: false };
      while (!last.done) {
        const round = last.round + 1;
        const name = roundName(loop, round);
        const outcome = await play(decode(last.json), stepsOf(performer, `${name}/`));
        if (!("next" in Object(outcome) || "done" in Object(outcome)))
          throw invalid(`A round of the loop "${given}" must give { next: state } or { done: result }.`);
        const done = "done" in outcome;
        last = { round, done, json: encode("done" in outcome ? outcome.done : outcome.next, what, mask) };
        await performer.perform({ kind: "round", name, loop, round, done, json: last.json });
      }
      return decode(last.json);
    },
  };
}
