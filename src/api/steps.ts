import type { StandardSchemaV1 } from "@standard-schema/spec";

export interface StepOptions {
  /** When a crash cuts the step off: run it again with the same key (the default), or throw that its outcome is unknown. */
  afterCrash?: "rerun" | "report";
}

export interface WaitOptions<Value = unknown> {
  /** Counted from when the wait first began. The default is no limit. */
  timeoutMs?: number;
  /** Any Standard Schema. A value that does not fit it makes the wait throw. */
  schema?: StandardSchemaV1<unknown, Value>;
}

/** How a round ends: with the next round's state, or with the loop's result. Both must be JSON. */
export type Round<State, Result> = { next: State } | { done: Result };

/** After a wait or a crash a tool runs again from its top, and these give what they gave before. */
export interface Steps {
  /** Runs `run`, and stores its JSON value or its error. A name may be used once in a call, or once in a round. */
  step<Value>(
    name: string,
    run: (idempotencyKey: string) => Value | PromiseLike<Value>,
    options?: StepOptions,
  ): Promise<Value>;
  /** The value that is emitted under this name, or undefined at the timeout. No process is held meanwhile. */
  waitFor<Value = unknown>(event: string, options?: WaitOptions<Value>): Promise<Value | undefined>;
  sleep(ms: number): Promise<void>;
  /** Long work in rounds, each with `steps` of its own. Only the round under way is ever run again. */
  loop<State, Result>(
    name: string,
    first: State,
    round: (state: State, steps: Steps) => Round<State, Result> | PromiseLike<Round<State, Result>>,
  ): Promise<Result>;
}
