import { existsSync } from "node:fs";
import { join } from "node:path";
import { PerdureError } from "../../base/errors.js";
import { allPages } from "../../base/pages.js";
import type { Records } from "../../base/records.js";
import type { Settings } from "../../config/settings.js";
import { withoutGc } from "../../runtime/log/gc-hold.js";
import { marksOf, openBlobs } from "../../runtime/storage.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import type { Header } from "../../session/format/state.js";
import type { Blobs } from "../../store/blobs.js";
import { directoryBlobs } from "../../store/directory-blobs.js";
import { databasePath } from "../../store/home.js";
import { nodeName } from "../../store/node-name.js";
import { type Copied, copyHome } from "../../store/postgres/copy-home.js";
import { openPostgresStore, type PostgresStore } from "../../store/postgres/index.js";
import { Connection } from "../../store/sqlite/connection.js";
import { openSqliteStore } from "../../store/sqlite/index.js";
import type { Store } from "../../store/store.js";
import { shareMemory } from "../../tools/memory-store.js";
import { copyBlobs, MovedFiles } from "./move-files.js";

export interface Moved extends Copied {
  blobs: number;
  snapshots: number;
  /** Sessions in people's own directories, which only `node` can run. */
  bound: number;
  node: string;
}

/** Refuses a home that is in use, or a cluster that has one of its sessions, before anything is uploaded. */
async function headersToMove(source: Store, target: Store): Promise<Header[]> {
  const pages = await allPages((cursor?: string) => source.list({ scope: "all", limit: 500, cursor }));
  const listed = pages.flatMap(({ sessions }) => sessions);
  for (const { header, held } of listed) {
    if (held)
      throw new PerdureError("conflict", `${header.id} is awake. Stop every Perdure that uses this home first.`);
    if (await target.get(header.id)) {
      throw new PerdureError(
        "conflict",
        `The cluster already has ${header.id}, so this home was moved before. Nothing was changed.`,
      );
    }
  }
  return listed.map(({ header }) => header);
}

async function move(
  settings: Settings,
  source: Store,
  locked: Connection,
  target: PostgresStore,
  blobs: Blobs,
): Promise<Moved> {
  const { home } = settings;
  const headers = await headersToMove(source, target);
  const node = nodeName(home);
  const files = new MovedFiles(settings, blobs, node);
  const blobCount = await copyBlobs(directoryBlobs(join(home, "blobs")), blobs);
  const { snapshots } = await files.uploadAll(source);
  const edited = new Map<string, Checkpoint | undefined>();
  for (const header of headers) edited.set(header.id, await files.changesIn(header));
  const copied = await copyHome(locked, target, files.adapt);
  for (const [id, checkpoint] of edited) {
    if (checkpoint) await target.append(id, [{ type: "checkpoint", checkpoint, reason: "hand_edits" }]);
  }
  for (const owner of new Set(headers.map((header) => header.owner)))
    await shareMemory(owner, settings, target.records);
  const bound = headers.filter(({ workspace }) => workspace.kind === "directory").length;
  return { ...copied, blobs: blobCount, snapshots, bound, node };
}

/** Copies the SQLite home into the cluster at `settings.databaseUrl`. `finish` may then add records of its own. */
export async function moveHome(
  settings: Settings & { databaseUrl: string },
  finish: (records: Records) => Promise<unknown>,
  warn: (message: string) => void,
): Promise<Moved> {
  const { home, databaseUrl, leaseMs } = settings;
  const path = databasePath(home);
  if (!existsSync(path))
    throw new PerdureError("not_found", `There is nothing to move: ${path} does not exist. Check PERDURE_HOME.`);
  const blobs = await openBlobs(settings);
  const open: { close(): Promise<void> }[] = [];
  const opened = async <T extends { close(): Promise<void> }>(opening: Promise<T>): Promise<T> => {
    open.unshift(await opening);
    return opening;
  };
  try {
    const target = await opened(openPostgresStore(databaseUrl, { blobs, leaseMs, warn }));
    const source = await opened(openSqliteStore(home));
    const locked = await opened(Connection.open(path));
    // Nothing may be written to the home while it is copied. Closing the connection ends this.
    await locked.run(() => locked.db.exec("BEGIN IMMEDIATE"));
    // The copy's entries come last, so the cluster's `gc` must stay away until then.
    const moved = await withoutGc(target, warn, async () => {
      await marksOf(settings, blobs, target.records).mark();
      return move(settings, source, locked, target, blobs);
    });
    await marksOf({ home, databaseUrl: undefined }, blobs, source.records).unmark();
    await finish(target.records);
    return moved;
  } finally {
    for (const part of open) await part.close();
  }
}
