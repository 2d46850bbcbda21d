import { messageOf } from "../../base/errors.js";
import { settlesWithin } from "../../base/wait.js";
import type { Agent } from "./agent.js";

const DEFAULT_TIMEOUT_MS = 10_000;

/** `failure` is a sentence that names the hook. */
export type HookOutcome<Value> = { value: Value } | { failure: string };

/** Calls one of an agent's functions. It never throws, and it returns at the agent's timeout or at `signal`. */
export async function bounded<Value>(
  agent: Agent,
  hook: keyof Agent["hooks"],
  signal: AbortSignal,
  call: () => Value | PromiseLike<Value>,
): Promise<HookOutcome<Value>> {
  const { hookTimeoutMs = DEFAULT_TIMEOUT_MS } = agent.hooks;
  const failed = (how: string): HookOutcome<Value> => ({ failure: `The ${hook} function of ${agent.name} ${how}` });
  try {
    const given = call();
    // One that answers at once needs no timer.
    if (!("then" in Object(given))) return { value: given as Value };
    const running = Promise.resolve(given);
    if (await settlesWithin(running, hookTimeoutMs, signal)) return { value: await running };
    return failed(signal.aborted ? "was stopped." : `did not answer in ${hookTimeoutMs} ms.`);
  } catch (error) {
    return failed(`failed: ${messageOf(error)}`);
  }
}
