import { setTimeout as sleep } from "node:timers/promises";
import type { Sessions } from "../api/sessions.js";
import type { Session } from "../api/views.js";
import { PerdureError } from "../base/errors.js";
import type { SessionChange } from "../client/protocol.js";
import type { Host } from "../runtime/host.js";

/** How many sessions a stream remembers, and so how many of the newest it compares when any may have changed. */
const REMEMBERED = 200;
/** A busy session changes far more often than a list needs to show. */
const GATHER_MS = 100;

/** What one stream has told its reader, so that it reports only differences, and no deletion of another owner's. */
class Seen {
  readonly #host: Host;
  readonly #owner: string;
  readonly #sessions: Sessions;
  readonly #known = new Map<string, string>();

  constructor(host: Host, owner: string) {
    this.#host = host;
    this.#owner = owner;
    this.#sessions = host.sessions(owner);
  }

  async all(): Promise<SessionChange[]> {
    const { sessions } = await this.#sessions.list({ limit: REMEMBERED });
    const listed = new Set(sessions.map(({ id }) => id));
    const changes: SessionChange[] = [];
    for (const id of [...this.#known.keys()].filter((known) => !listed.has(known))) {
      changes.push(...(await this.one(id)));
      this.#known.delete(id);
    }
    return [...changes, ...sessions.toReversed().flatMap((session) => this.#note(session))];
  }

  async one(id: string): Promise<SessionChange[]> {
    try {
      if ((await this.#host.ownerOf(id)) === this.#owner) return this.#note(await this.#sessions.get(id));
    } catch (error) {
      if (!(error instanceof PerdureError && error.code === "not_found")) throw error;
    }
    return this.#known.delete(id) ? [{ type: "deleted", id }] : [];
  }

  #note(session: Session): SessionChange[] {
    const state = `${session.head} ${session.status} ${session.awake}`;
    if (session.spawnedBy !== null || this.#known.get(session.id) === state) return [];
    this.#known.delete(session.id);
    this.#known.set(session.id, state);
    const [oldest] = this.#known.keys();
    if (oldest !== undefined && this.#known.size > REMEMBERED) this.#known.delete(oldest);
    return [{ type: "changed", session }];
  }
}

/** Changes to an owner's list of sessions. Hints pile up only as a bounded set, however slow the reader is. */
export async function* changesOf(host: Host, owner: string, signal: AbortSignal): AsyncGenerator<SessionChange> {
  const hints = new Set<string | null>();
  let wake = (): void => {};
  const unwatch = host.watch((session) => {
    hints.add(hints.size < REMEMBERED ? session : null);
    wake();
  });
  signal.addEventListener("abort", () => wake());
  try {
    const seen = new Seen(host, owner);
    await seen.all();
    yield { type: "ready" };
    while (!signal.aborted) {
      if (hints.size === 0) await new Promise<void>((resolve) => (wake = resolve));
      await sleep(GATHER_MS, undefined, { signal });
      const batch = [...hints];
      hints.clear();
      for (const id of batch) yield* id === null ? await seen.all() : await seen.one(id);
    }
  } finally {
    unwatch();
  }
}
