import { setTimeout as delay } from "node:timers/promises";
import type { Collected } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import { blobsOf, checkpointsOf } from "../../session/format/event-table.js";
import type { EntryType } from "../../session/format/events.js";
import { CLUSTER_MARK } from "../../store/cluster-mark.js";
import type { Core } from "../core.js";
import { heldSince } from "../log/gc-hold.js";
import { requireAdmin } from "./checks.js";
import { appliedCheckpoints } from "./files.js";
import { everyHeader } from "./find.js";

const REFERRING: readonly EntryType[] = [
  ...(["input", "delivered", "said", "outgoing", "call_finished", "exec_finished"] as const),
  ...(["checkpoint", "forked", "rewound"] as const),
];
/** Time for a message or a fork whose files are stored to get its entry committed. */
const SETTLE_MS = 500;
/** Other machines have other clocks, and an upload takes longer than a write. */
const CLUSTER_MARGIN_MS = 3_600_000;

/** Files are stored before the entry that names them. Anything newer than a step that is under way may be one of those. */
async function safeBefore(core: Core): Promise<number> {
  let before = Math.min(Date.now(), await heldSince(core.store.records));
  for await (const { id, updatedAt } of everyHeader(core, { scope: "all", having: "work" })) {
    if ((await core.store.get(id))?.held) before = Math.min(before, updatedAt);
  }
  await delay(SETTLE_MS);
  return core.peers ? before - CLUSTER_MARGIN_MS : before;
}

async function referredTo(core: Core): Promise<{ blobs: Set<string>; checkpoints: Checkpoint[] }> {
  const blobs = new Set([CLUSTER_MARK]);
  const checkpoints = new Map<string, Checkpoint>();
  for await (const entries of core.store.scan(REFERRING)) {
    for (const blob of entries.flatMap(blobsOf)) blobs.add(blob);
    for (const checkpoint of entries.flatMap(checkpointsOf)) checkpoints.set(JSON.stringify(checkpoint), checkpoint);
  }
  for (const checkpoint of await appliedCheckpoints(core)) checkpoints.set(JSON.stringify(checkpoint), checkpoint);
  for (const checkpoint of checkpoints.values()) {
    for (const blob of await core.workspaces.blobsOf(checkpoint)) blobs.add(blob);
  }
  return { blobs, checkpoints: [...checkpoints.values()] };
}

export async function collect(core: Core, owner: string): Promise<Collected> {
  requireAdmin(owner, "free unused data");
  if (!core.peers && core.blobs.shared && (await core.blobs.has(CLUSTER_MARK))) {
    const advice = "Set PERDURE_DATABASE_URL to that cluster's database too. Nothing was freed.";
    throw new PerdureError("conflict", `The blobs at PERDURE_BLOB_URL belong to a cluster. ${advice}`);
  }
  const before = await safeBefore(core);
  const sessions = new Set<string>();
  for await (const { id, workspace } of everyHeader(core, { scope: "all" })) {
    sessions.add(id).add(workspace.kind === "managed" ? workspace.name : id);
  }
  const { blobs, checkpoints } = await referredTo(core);
  const freed = { blobs: 0, bytes: 0 };
  for await (const { id, bytes, storedAt } of core.blobs.list()) {
    if (blobs.has(id) || storedAt >= before) continue;
    await core.blobs.remove(id);
    freed.blobs++;
    freed.bytes += bytes;
  }
  freed.bytes += (await core.workspaces.collect({ checkpoints, sessions, before })).bytes;
  await core.store.vacuum();
  return freed;
}
