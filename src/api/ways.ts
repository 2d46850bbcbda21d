import type { Fork } from "./requests.js";
import type { Sessions } from "./sessions.js";
import type { Session } from "./views.js";

export type Way = Pick<Fork, "model" | "agent">;

export const MOST_WAYS = 4;

/** Sends one message to a new fork for each way. If a fork can't be made or told, none is left. */
export async function tryWays(
  sessions: Pick<Sessions, "fork" | "send" | "delete">,
  session: string,
  text: string,
  ways: readonly Way[],
): Promise<{ fork: Session; input: number }[]> {
  const forks: Session[] = [];
  try {
    for (const way of ways) forks.push(await sessions.fork(session, way));
    const sent = [];
    for (const fork of forks) sent.push({ fork, input: (await sessions.send(fork.id, { text })).seq });
    return sent;
  } catch (error) {
    await Promise.allSettled(forks.map(({ id }) => sessions.delete(id)));
    throw error;
  }
}
