import { AsyncResource } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { DBOS } from "@dbos-inc/dbos-sdk";
import type pg from "pg";
import { hasCode, PerdureError } from "../../base/errors.js";
import { backoff, settlesWithin } from "../../base/wait.js";
import type { Waker } from "../waker.js";
import { ignore } from "./database.js";
import type { PostgresStore } from "./index.js";
import { DBOS_APPLICATION, DBOS_SCHEMA, DBOS_VERSION, QUIET, queueOf, WAKE_WORKFLOW } from "./queues.js";
import { type Executor, Upkeep } from "./upkeep.js";

/** The node that takes a message starts on it at once. The queue is for timers, and for what that node did not do. */
const POLL_MS = 250;
const QUEUE_CONNECTIONS = 4;
const WAKES_AT_ONCE = 160;
/** When the runtime has not claimed a session after these waits, it is taken to have declined. */
const CLAIM_WAITS_MS = [20, 80, 400];
const FIRST_REPEAT_MS = 250;
const LONGEST_REPEAT_MS = 16_000;
const RETRY_MS = 250;
const STOP_MS = 1000;

/** DBOS is one per process, and its registrations outlast a shutdown. */
let running: DbosWaker | undefined;
let registered = false;

function register(): void {
  if (registered) return;
  registered = true;
  const workflow = async (log: number, dueAt: number, refusals: number): Promise<void> => {
    // A workflow that ended would lose the wake-up. One that never does is resumed by `Upkeep`.
    if (!(await running?.run(log, dueAt, refusals))) await new Promise(ignore);
  };
  DBOS.registerWorkflow(workflow, { name: WAKE_WORKFLOW });
}

/** Wakes sessions from DBOS queues: one that every node serves, and one for the sessions bound to `node`. */
export class DbosWaker implements Waker, Executor {
  private wake: ((session: string) => void) | undefined;
  private pool: pg.Pool | undefined;
  private upkeep: Upkeep | undefined;
  private launched = false;
  private shuttingDown = Promise.resolve();

  constructor(
    private readonly store: PostgresStore,
    private readonly node: string,
    private readonly onError: (error: unknown) => void,
  ) {}

  async start(wake: (session: string) => void): Promise<void> {
    if (running || DBOS.isInitialized()) {
      throw new PerdureError(
        "conflict",
        "DBOS already runs in this process. Serve the cluster from a process of its own.",
      );
    }
    const { database, heartbeat, queues } = this.store;
    running = this;
    // Leave DBOS's async context, or all that the session goes on to do would count as part of the workflow.
    this.wake = AsyncResource.bind(wake);
    this.pool = database.newPool({ max: QUEUE_CONNECTIONS });
    register();
    try {
      const limits = { partitionConcurrency: 1, workerConcurrency: WAKES_AT_ONCE, minPollingIntervalMs: POLL_MS };
      for (const name of this.queueNames) await database.explained(queues.client.registerQueue(name, limits));
      await database.explained(this.launch());
      heartbeat.servingOn = this.node;
      await heartbeat.renew(database);
      this.upkeep = new Upkeep(this.store, this.node, this, this.onError);
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  async stop(): Promise<void> {
    if (running !== this || !this.wake) return;
    this.wake = undefined;
    this.store.heartbeat.servingOn = null;
    // A launch waits for as long as the database is away.
    if (this.upkeep) await settlesWithin(this.upkeep.stop(), STOP_MS);
    await this.shutDown();
    await this.pool?.end();
    running = undefined;
  }

  async launch(): Promise<void> {
    if (this.launched) return;
    DBOS.setConfig({
      name: DBOS_APPLICATION,
      applicationVersion: DBOS_VERSION,
      executorID: this.store.notices.self,
      systemDatabaseUrl: this.store.database.url,
      systemDatabasePool: this.pool,
      systemDatabaseSchemaName: DBOS_SCHEMA,
      runMigrations: false,
      useListenNotify: false,
      enableOTLP: false,
      logger: QUIET,
      listenQueues: this.queueNames,
    });
    this.launched = true;
    try {
      await DBOS.launch();
    } catch (error) {
      await this.shutDown();
      throw error;
    }
  }

  shutDown(): Promise<void> {
    if (this.launched) this.shuttingDown = DBOS.shutdown({ workflowCompletionTimeoutMS: STOP_MS });
    this.launched = false;
    return this.shuttingDown;
  }

  private get queueNames(): string[] {
    return [queueOf(null), queueOf(this.node)];
  }

  /** False when the waker stopped before the wake-up was dealt with. */
  async run(log: number, dueAt: number, refusals: number): Promise<boolean> {
    this.upkeep?.noteWork();
    do {
      try {
        await this.offer(log, dueAt, refusals);
        return true;
      } catch (error) {
        if (!hasCode(error, "unavailable")) this.onError(error);
        await sleep(RETRY_MS);
      }
    } while (this.wake);
    return false;
  }

  /** Ends when the session is held, has another wake-up because its due time moved, or is back in the queue. */
  private async offer(log: number, dueAt: number, refusals: number): Promise<void> {
    const { database, queues } = this.store;
    const stillWaiting = async (): Promise<{ id: string; node: string | null } | undefined> => {
      const statement = "SELECT id, node FROM sessions WHERE log = $1 AND due_at = $2 AND holder IS NULL";
      return (await database.prepared<{ id: string; node: string | null }>(statement, [log, dueAt]))[0];
    };
    const session = await stillWaiting();
    if (!session) return;
    // A node with a fast clock may have dequeued the wake-up early.
    if (this.wake && dueAt <= Date.now()) {
      this.wake(session.id);
      for (const ms of CLAIM_WAITS_MS) if (!(await sleep(ms).then(stillWaiting))) return;
    }
    const waitMs = this.wake ? backoff(refusals + 1, LONGEST_REPEAT_MS, FIRST_REPEAT_MS) : 0;
    await database.write((sql) =>
      queues.enqueue(sql, { log, dueAt, node: session.node }, { waitMs, refusals: refusals + 1 }),
    );
  }
}
