import type { Sessions } from "../../src/api/sessions.js";
import type { MortalHost } from "../support/mortal-host.js";

/** It may be cut off at any point, and is then made again on the next process. */
export type Request<T = unknown> = (sessions: Sessions, life: MortalHost) => Promise<T>;

/** One process after another on the same home, as a client that retries sees them. */
export async function startProcesses(start: () => Promise<MortalHost>) {
  let life = await start();
  const unacknowledged = new Set<Request>();

  async function flush(on: MortalHost) {
    for (const request of unacknowledged) {
      await request(on.host.sessions("admin"), on);
      unacknowledged.delete(request);
    }
  }

  return {
    get life() {
      return life;
    },

    /** For requests made during a step. If the process dies, the next one gets them before anything else. */
    post(...requests: Request[]) {
      for (const request of requests) unacknowledged.add(request);
      return flush(life);
    },

    async retry<T>(request: Request<T>): Promise<T> {
      for (;;) {
        const on = life;
        const attempt = async () => {
          await flush(on);
          return { value: await request(on.host.sessions("admin"), on) };
        };
        const done = await Promise.race([attempt(), on.died]).catch((error) => {
          if (!on.dead) throw error;
        });
        if (done && !on.dead) return done.value;
        await on.kill();
        life = await start();
      }
    },
  };
}

export type Processes = Awaited<ReturnType<typeof startProcesses>>;
