import type { Sessions } from "../../src/api/sessions.js";
import { startLives } from "../../src/testing/lives.js";
import type { MortalHost } from "../support/mortal-host.js";

/** It may be cut off at any point, and is then made again on the next process. */
export type Request<T = unknown> = (sessions: Sessions, life: MortalHost) => Promise<T>;

/** The lives of a process, and the requests that a person makes in the middle of its steps. */
export async function startProcesses(start: () => Promise<MortalHost>) {
  const lives = await startLives(start);
  const unacknowledged = new Set<Request>();

  async function flush(on: MortalHost) {
    for (const request of unacknowledged) {
      await request(on.host.sessions("admin"), on);
      unacknowledged.delete(request);
    }
  }

  return {
    get life() {
      return lives.life;
    },

    /** For requests made during a step. If the process dies, the next one gets them before anything else. */
    post(...requests: Request[]) {
      for (const request of requests) unacknowledged.add(request);
      return flush(lives.life);
    },

    retry: <T>(request: Request<T>): Promise<T> =>
      lives.retry(async (on) => {
        await flush(on);
        return request(on.host.sessions("admin"), on);
      }),
  };
}

export type Processes = Awaited<ReturnType<typeof startProcesses>>;
