import { hasCode } from "../../base/errors.js";
import { pause } from "../../base/wait.js";
import { Wakeup } from "../../base/wakeup.js";
import type { PostgresStore } from "./index.js";

const LOOK_MS = 1000;
const SHORTEST_WAIT_MS = 100;
/** The queues are polled from this long before a session is due, until so long after the last sign of work. */
const LEAD_MS = 3000;
const LINGER_MS = 5000;
const TIDY_MS = 2000;
/** A wake-up takes half a second at most, and it does no harm to run one twice. */
const STUCK_AFTER_MS = 5000;
const PRUNE_BATCH = 1000;
const BARE = { loadInput: false, loadOutput: false };

/** `expiresInMs` is that of the other process whose leases end first. */
const LOOK = `SELECT (
    SELECT due_at FROM sessions WHERE due_at <= $1 AND coalesce(holder, '') = '' AND coalesce(node, $2) = $2
    ORDER BY due_at LIMIT 1
  ) IS NOT NULL AS "isDue", (
    SELECT min(date_part('epoch', greatest(expires_at, now()) - now())) * 1000 FROM holders WHERE id != $3
  ) AS "expiresInMs"`;

/** DBOS's executor. Both calls do nothing if it is in that state already. */
export interface Executor {
  launch(): Promise<void>;
  shutDown(): Promise<void>;
}

/**
 * What DBOS leaves to its user: taking over from a dead process, and removing finished work. Every node does it.
 * DBOS can only poll, so it runs only while there may be wake-ups. Otherwise a node asks one question a second.
 */
export class Upkeep {
  private readonly wakeup = new Wakeup();
  private readonly unwatch: () => void;
  private readonly done: Promise<void>;
  private stopped = false;
  private polls = true;
  private pollUntil = performance.now() + LINGER_MS;
  private tidyAt = 0;

  constructor(
    private readonly store: PostgresStore,
    private readonly node: string,
    private readonly executor: Executor,
    onError: (error: unknown) => void,
  ) {
    // Whatever enqueues a wake-up announces a change that is more than a held log growing.
    this.unwatch = store.watch((_session, head) => head === undefined && this.noteWork());
    this.done = this.keepUp(onError);
  }

  noteWork(): void {
    this.pollUntil = performance.now() + LINGER_MS;
    if (!this.polls) this.wakeup.notify();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.unwatch();
    this.wakeup.notify();
    await this.done;
  }

  private async keepUp(onError: (error: unknown) => void): Promise<void> {
    while (!this.stopped) {
      const waitMs = await this.store.database.explained(this.look()).catch(async (error: unknown) => {
        if (!hasCode(error, "unavailable")) onError(error);
        await pause(SHORTEST_WAIT_MS);
        return LOOK_MS;
      });
      // A process that serves stays alive, also while DBOS is at rest.
      await this.wakeup.wait(waitMs, { keepAlive: true });
    }
  }

  /** Gives the time until the next look. */
  private async look(): Promise<number> {
    const { database, leases, notices } = this.store;
    const values = [Date.now() + LEAD_MS, this.node, notices.self];
    const [seen] = await database.prepared<{ isDue: boolean; expiresInMs: number | null }>(LOOK, values);
    const expiresInMs = seen?.expiresInMs ?? Infinity;
    if (expiresInMs === 0) {
      await leases.reap();
      this.tidyAt = 0;
    }
    if (seen?.isDue || expiresInMs === 0) this.pollUntil = performance.now() + LINGER_MS;
    await this.pollOrRest();
    return Math.max(SHORTEST_WAIT_MS, Math.min(LOOK_MS, expiresInMs));
  }

  private async pollOrRest(): Promise<void> {
    if (this.stopped) return;
    if (performance.now() < this.pollUntil) {
      await this.executor.launch();
      this.polls = true;
      if (performance.now() >= this.tidyAt) await this.tidy();
    } else if (this.polls) {
      this.polls = false;
      await this.executor.shutDown();
      await this.tidy();
    }
  }

  private async tidy(): Promise<void> {
    this.tidyAt = performance.now() + TIDY_MS;
    await this.resumeAbandoned();
    await this.prune();
  }

  /** A wake-up that was begun and never finished blocks its session's later ones. */
  private async resumeAbandoned(): Promise<void> {
    const { database, queues } = this.store;
    const begun = await queues.client.listWorkflows({ status: "PENDING", ...BARE });
    if (begun.length === 0) return;
    const alive = await database.rows<{ id: string }>("SELECT id FROM holders WHERE expires_at > clock_timestamp()");
    for (const { workflowID, queueName, executorId, dequeuedAt = 0 } of begun) {
      if (alive.some(({ id }) => id === executorId) && Date.now() - dequeuedAt < STUCK_AFTER_MS) continue;
      await queues.client.resumeWorkflows([workflowID], { queueName });
    }
  }

  private async prune(): Promise<void> {
    const { client } = this.store.queues;
    for (let count = PRUNE_BATCH; count === PRUNE_BATCH && !this.stopped; ) {
      const finished = await client.listWorkflows({
        completedBefore: new Date().toISOString(),
        limit: PRUNE_BATCH,
        ...BARE,
      });
      count = finished.length;
      if (count > 0) await client.deleteWorkflows(finished.map(({ workflowID }) => workflowID));
    }
  }
}
