import type { Mortal } from "./mortal.js";

/** One process after another on the same home, as a client that retries sees them. */
export interface Lives<Life> {
  readonly life: Life;
  /** `request` may be cut off at any point, and is then made again on the next process. */
  retry<T>(request: (life: Life) => Promise<T>): Promise<T>;
}

export async function startLives<Life extends Pick<Mortal, "dead" | "died" | "kill">>(
  start: () => Promise<Life>,
): Promise<Lives<Life>> {
  let life = await start();
  /** Requests that one death cut off share the next process. */
  const successions = new WeakMap<Life, Promise<void>>();

  async function succeed(dead: Life): Promise<void> {
    await dead.kill();
    life = await start();
  }

  return {
    get life(): Life {
      return life;
    },
    async retry(request) {
      for (;;) {
        const on = life;
        const attempt = request(on).then((value) => ({ value }));
        const done = await Promise.race([attempt, on.died]).catch((error: unknown) => {
          if (!on.dead) throw error;
        });
        if (done && !on.dead) return done.value;
        if (!successions.has(on)) successions.set(on, succeed(on));
        await successions.get(on);
      }
    },
  };
}
