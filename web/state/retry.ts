import { codeOf } from "../../src/base/errors.js";
import { pause } from "../../src/base/wait.js";

/** Outlasts a gateway's absence. Only for requests that are safe to repeat. */
export async function retrying<T>(attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (codeOf(error) !== "unavailable" || signal?.aborted) throw error;
      await pause(1000);
    }
  }
}
