import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../../base/errors.js";
import { ignore } from "./database.js";
import type { PostgresStore } from "./index.js";

const TICK_MS = 200;
const TICKS_PER_ROUND = 10;
/** A wake-up takes half a second at most, and it does no harm to run one twice. */
const STUCK_AFTER_MS = 5000;
const PRUNE_BATCH = 1000;
const BARE = { loadInput: false, loadOutput: false };

/** What DBOS leaves to its user: taking over from a dead process, and removing finished work. Every node does it. */
export class Upkeep {
  private readonly stopping = new AbortController();
  private readonly done: Promise<unknown>;

  constructor(
    private readonly store: PostgresStore,
    onError: (error: unknown) => void,
  ) {
    const every = async (ms: number, work: () => Promise<void>): Promise<void> => {
      const { signal } = this.stopping;
      while (!signal.aborted) {
        await store.database.explained(work()).catch((error: unknown) => {
          if (!hasCode(error, "unavailable")) onError(error);
        });
        await sleep(ms, undefined, { signal, ref: false }).catch(ignore);
      }
    };
    this.done = Promise.all([
      every(TICK_MS, async () => {
        if (await store.leases.reap()) await this.resumeAbandoned();
      }),
      every(TICK_MS * TICKS_PER_ROUND, () => this.resumeAbandoned().then(() => this.prune())),
    ]);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.done;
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
    for (let count = PRUNE_BATCH; count === PRUNE_BATCH && !this.stopping.signal.aborted; ) {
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
