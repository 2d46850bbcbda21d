// A cluster on this machine, and what only a cluster has to show: the way through another node, takeover and storage.

import { setTimeout as sleep } from "node:timers/promises";
import { type Deployment, type Model, SESSION, turn } from "./served.js";
import type { ClusterNode } from "./servers/node.js";
import { query } from "./servers/postgres.js";

export interface Cluster extends Deployment {
  nodes: readonly [ClusterNode, ...ClusterNode[]];
  databaseUrl: string;
}

async function figure(url: string, statement: string): Promise<number> {
  return Number(Object.values((await query(url, statement))[0] ?? {})[0]);
}

/** From just before the message is sent through `door` to the arrival of the model request. */
export async function latency(model: Model, holder: ClusterNode, door: ClusterNode, asleep: boolean): Promise<number> {
  const { id } = await holder.client.create(SESSION);
  await turn(model, holder, id);
  if (asleep) await holder.client.sleep(id);
  const [arrival, began] = [model.nextRequest(), performance.now()];
  await turn(model, door, id);
  return (await arrival) - began;
}

/** The bytes that the logs and their index hold, and those that have gone through the write-ahead log. */
export async function written({ databaseUrl }: Cluster): Promise<{ kept: number; wal: number }> {
  const tables = "pg_stat_user_tables WHERE schemaname = 'perdure' AND relname != 'sessions'";
  return {
    kept: await figure(databaseUrl, `SELECT sum(pg_total_relation_size(relid)) FROM ${tables}`),
    wal: await figure(databaseUrl, "SELECT pg_current_wal_lsn() - '0/0'"),
  };
}

/** From the expiry of a killed node's lease, as the database has it, to the next model request of its session. */
export async function takeover(model: Model, { databaseUrl }: Cluster, victim: ClusterNode): Promise<number> {
  const { id } = await victim.client.create(SESSION);
  await turn(model, victim, id);
  model.hangs = true;
  await Promise.all([model.nextRequest(), victim.client.send(id, { text: "go" })]);
  const resumed = model.nextRequest();
  model.hangs = false;
  await victim.stop();
  await sleep(100);
  const [lease] = await query<{ expires_at: Date }>(
    databaseUrl,
    "SELECT expires_at FROM perdure.holders h JOIN perdure.sessions s ON h.id = holder WHERE s.id = $1",
    [id],
  );
  const late = performance.timeOrigin + (await resumed) - Number(lease?.expires_at);
  await victim.start();
  return late;
}

/** Adds copies of a new session's row, a thousand to an owner, and gives the bytes of one. Nothing wakes them. */
export async function addSleepers({ databaseUrl, nodes }: Cluster, count: number): Promise<number> {
  const { id } = await nodes[0].client.create();
  const size = (): Promise<number> => figure(databaseUrl, "SELECT pg_total_relation_size('perdure.sessions')");
  const before = await size();
  await query(
    databaseUrl,
    `INSERT INTO perdure.sessions (id, owner, source_at, head, updated_at, working, scheduled, header)
     SELECT 'session-' || gen_random_uuid(), 'owner-' || n / 1000, 0, head, updated_at - n, false, false, header
     FROM perdure.sessions, generate_series(1, $2) n WHERE id = $1`,
    [id, count],
  );
  await query(databaseUrl, "VACUUM ANALYZE perdure.sessions");
  await query(databaseUrl, "CHECKPOINT");
  return ((await size()) - before) / count;
}
