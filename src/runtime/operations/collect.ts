import { setTimeout as delay } from "node:timers/promises";
import type { Collected } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import { blobsOf, checkpointsOf, typesWith } from "../../session/format/event-table.js";
import { CLUSTER_MARK } from "../../store/cluster-mark.js";
import type { Engine } from "../engine/engine.js";
import { heldSince } from "../log/gc-hold.js";
import { requireAdmin } from "./checks.js";
import { appliedCheckpoints } from "./files.js";
import { everyHeader } from "./find.js";

/** Time for a message or a fork whose files are stored to get its entry committed. */
const SETTLE_MS = 500;
/** Other machines have other clocks, and an upload takes longer than a write. */
const CLUSTER_MARGIN_MS = 3_600_000;

/** Files are stored before the entry that names them. Anything newer than a step that is under way may be one of those. */
async function safeBefore(engine: Engine): Promise<number> {
  let before = Math.min(Date.now(), await heldSince(engine.store.records));
  for await (const { id, updatedAt } of everyHeader(engine, { scope: "all", having: "work" })) {
    if ((await engine.store.get(id))?.held) before = Math.min(before, updatedAt);
  }
  await delay(SETTLE_MS);
  return engine.peers ? before - CLUSTER_MARGIN_MS : before;
}

async function referredTo(engine: Engine): Promise<{ blobs: Set<string>; checkpoints: Checkpoint[] }> {
  const blobs = new Set([CLUSTER_MARK]);
  const checkpoints = new Map<string, Checkpoint>();
  for await (const entries of engine.store.scan(typesWith("blobs", "checkpoint"))) {
    for (const blob of entries.flatMap(blobsOf)) blobs.add(blob);
    for (const checkpoint of entries.flatMap(checkpointsOf)) checkpoints.set(JSON.stringify(checkpoint), checkpoint);
  }
  for (const checkpoint of await appliedCheckpoints(engine)) checkpoints.set(JSON.stringify(checkpoint), checkpoint);
  for (const checkpoint of checkpoints.values()) {
    for (const blob of await engine.workspaces.blobsOf(checkpoint)) blobs.add(blob);
  }
  return { blobs, checkpoints: [...checkpoints.values()] };
}

export async function collect(engine: Engine, owner: string): Promise<Collected> {
  requireAdmin(owner, "free unused data");
  if (!engine.peers && engine.blobs.shared && (await engine.blobs.has(CLUSTER_MARK))) {
    const advice = "Set PERDURE_DATABASE_URL to that cluster's database too. Nothing was freed.";
    throw new PerdureError("conflict", `The blobs at PERDURE_BLOB_URL belong to a cluster. ${advice}`);
  }
  const before = await safeBefore(engine);
  const sessions = new Set<string>();
  for await (const { id, workspace } of everyHeader(engine, { scope: "all" })) {
    sessions.add(id).add(workspace.kind === "managed" ? workspace.name : id);
  }
  const { blobs, checkpoints } = await referredTo(engine);
  const freed = { blobs: 0, bytes: 0 };
  for await (const { id, bytes, storedAt } of engine.blobs.list()) {
    if (blobs.has(id) || storedAt >= before) continue;
    await engine.blobs.remove(id);
    freed.blobs++;
    freed.bytes += bytes;
  }
  freed.bytes += (await engine.workspaces.collect({ checkpoints, sessions, before })).bytes;
  await engine.store.vacuum();
  return freed;
}
