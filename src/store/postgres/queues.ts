import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { DBOSClient, type DLogger } from "@dbos-inc/dbos-sdk";
import { type Database, ignore, type Transaction } from "./database.js";

export const DBOS_SCHEMA = "perdure_dbos";
export const DBOS_APPLICATION = "perdure";
/** Fixed, so that any release runs the wake-ups of any other. */
export const DBOS_VERSION = "1";
export const WAKE_WORKFLOW = "wake";

/** DBOS warns ten times a second while the database is away, which the heartbeat reports once. */
export const QUIET: DLogger = { info: ignore, debug: ignore, warn: ignore, error: ignore };

/** A wake-up further off than any clock skew can't have run yet, so it is safe to deduplicate. */
const FAR_OFF_MS = 300_000;

/** A session that needs a runtime at `dueAt`. `node` is the only machine that can run it, if there is one. */
export interface WakeUp {
  log: number;
  dueAt: number;
  node: string | null;
}

export function queueOf(node: string | null): string {
  return node === null ? "wake" : `wake:${node}`;
}

const MIGRATE = `const { sdk, url, schemaName } = require("node:worker_threads").workerData;
  require(sdk).DBOS.migrate(url, { schemaName });`;

/** `DBOS.migrate` prints to standard output and takes no logger, so it runs in a thread whose output goes nowhere. */
export async function migrateQueues(url: string): Promise<void> {
  const workerData = {
    sdk: createRequire(import.meta.url).resolve("@dbos-inc/dbos-sdk"),
    url,
    schemaName: DBOS_SCHEMA,
  };
  await once(new Worker(MIGRATE, { eval: true, workerData, execArgv: [], stdout: true, stderr: true }), "exit");
}

/** Every session that is due some time and has no holder has a wake-up here, from the transaction that made it so. */
export class Queues {
  private constructor(
    private readonly database: Database,
    readonly client: DBOSClient,
  ) {}

  static async open(database: Database): Promise<Queues> {
    const client = await DBOSClient.create({
      systemDatabaseUrl: database.url,
      systemDatabasePool: database.pool,
      systemDatabaseSchemaName: DBOS_SCHEMA,
      applicationName: DBOS_APPLICATION,
      logger: QUIET,
    });
    return new Queues(database, client);
  }

  /** `refusals` counts the wake-ups after which no runtime claimed the session. */
  async enqueue(sql: Transaction, { log, dueAt, node }: WakeUp, { waitMs = 0, refusals = 0 } = {}): Promise<void> {
    const untilDue = dueAt - Date.now();
    const delayMs = Math.max(untilDue, waitMs);
    const options = {
      queueName: queueOf(node),
      queuePartitionKey: String(log),
      workflowName: WAKE_WORKFLOW,
      appVersion: DBOS_VERSION,
      workflowID: untilDue > FAR_OFF_MS && waitMs === 0 ? `${queueOf(node)}/${log}/${dueAt}` : undefined,
      delaySeconds: delayMs > 0 ? Math.ceil(delayMs) / 1000 : undefined,
    };
    await this.database.explained(this.client.enqueueInTransaction(sql.client, options, log, dueAt, refusals));
  }
}
