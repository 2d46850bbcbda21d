import type { Collected } from "../../api/views.js";
import { isDiskFull } from "../../base/errors.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import { blobsOf, checkpointsOf, typesWith } from "../../session/format/event-table.js";
import { homeKeyOf } from "../../workspace/homes.js";
import { freeStaleCopies } from "../cluster/stale-copies.js";
import { removeOldEvents } from "../durable/kept-events.js";
import type { Engine } from "../engine/engine.js";
import { GcRun } from "../log/gc-run.js";
import { appliedCheckpoints } from "./apply.js";
import { requireAdmin } from "./checks.js";
import { everyHeader } from "./find.js";

async function referredTo(engine: Engine): Promise<{ blobs: Set<string>; checkpoints: Checkpoint[] }> {
  const blobs = new Set<string>();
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

async function freeFiles(engine: Engine, run: GcRun): Promise<Collected> {
  const began = Date.now();
  const holds = await run.begin();
  if (holds.some(({ everything }) => everything)) {
    engine.warn("A backup or a migration is under way, so no file was freed. Run `perdure gc` again afterwards.");
    return { blobs: 0, bytes: 0 };
  }
  // Snapshots and folders never leave their machine, so one clock dates both them and the holds on them.
  const before = Math.min(began, ...holds.map(({ since }) => since)) - 1;
  const sessions = new Set<string>();
  const homes = new Set<string>();
  for await (const header of everyHeader(engine, { scope: "all" })) {
    const { id, workspace } = header;
    homes.add(homeKeyOf(header) ?? id);
    sessions.add(id).add(workspace.kind === "managed" ? workspace.name : id);
  }
  const { blobs, checkpoints } = await referredTo(engine);
  const freed = await run.free(engine.blobs, await engine.marks.unneeded(blobs));
  const local = await engine.workspaces.collect({ checkpoints, sessions, homes, before });
  const copies = engine.peers ? await freeStaleCopies(engine) : 0;
  return { blobs: freed.length, bytes: freed.reduce((sum, { bytes }) => sum + bytes, local.bytes + copies) };
}

export async function collect(engine: Engine, owner: string): Promise<Collected> {
  requireAdmin(owner, "free unused data");
  const run = new GcRun(engine.store);
  const freed = await engine.reserve.use(async () => {
    await engine.gcHold.release();
    await removeOldEvents(engine);
    return freeFiles(engine, run).finally(() => run.end());
  });
  await engine.store.vacuum().catch((error: unknown) => {
    if (!isDiskFull(error)) throw error;
    engine.warn(
      "The disk has no room to rewrite the database, so it keeps its size. Run `perdure gc` again when it has.",
    );
  });
  return freed;
}
