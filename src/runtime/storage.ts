import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, PerdureError } from "../base/errors.js";
import type { Records } from "../base/records.js";
import type { Settings } from "../config/settings.js";
import { BlobMarks } from "../store/blob-marks.js";
import type { Blobs } from "../store/blobs.js";
import { directoryBlobs } from "../store/directory-blobs.js";
import type { Peers } from "../store/peers.js";
import { Reserve } from "../store/reserve.js";
import { openSqliteStore } from "../store/sqlite/index.js";
import type { Store } from "../store/store.js";
import { StoreWaker, type Waker } from "../store/waker.js";
import type { HostOptions } from "./host.js";

export interface Storage {
  store: Store;
  blobs: Blobs;
  waker: Waker;
  reserve: Reserve;
  /** Only in a cluster. */
  peers?: Peers;
}

export async function openBlobs({ blobUrl, databaseUrl, home, env, httpHeaders }: Settings): Promise<Blobs> {
  if (blobUrl === undefined && databaseUrl !== undefined) {
    const advice = "Set PERDURE_BLOB_URL too, to s3://bucket/prefix or file:///shared/dir.";
    throw new PerdureError(
      "invalid",
      `With PostgreSQL, every node must be able to read every session's files. ${advice}`,
    );
  }
  if (blobUrl === undefined) return directoryBlobs(join(home, "blobs"));
  return new URL(blobUrl).protocol === "file:"
    ? directoryBlobs(fileURLToPath(blobUrl), { shared: true })
    : (await import("../store/s3-blobs.js")).s3Blobs(blobUrl, env, { httpHeaders });
}

export function marksOf(
  { databaseUrl, home }: Pick<Settings, "databaseUrl" | "home">,
  blobs: Blobs,
  records: Records,
): BlobMarks {
  // Nodes may reach one server by different names, so only the database's own name counts.
  const database = /^\w+:\/\/[^/?]*\/([^?]*)/.exec(databaseUrl ?? "")?.[1] ?? "";
  return new BlobMarks(blobs, records, databaseUrl ? { database } : { home });
}

/** PostgreSQL's driver is loaded only when the settings choose it. */
export async function openStorage({
  settings,
  now,
  warn,
}: Pick<HostOptions, "settings" | "now" | "warn">): Promise<Storage> {
  const { databaseUrl, home, leaseMs } = settings;
  const blobs = await openBlobs(settings);
  const reserve = new Reserve(home);
  if (databaseUrl !== undefined) {
    const { openCluster } = await import("../store/postgres/cluster.js");
    return { blobs, reserve, ...(await openCluster(databaseUrl, home, { blobs, leaseMs, now, warn })) };
  }
  const store = await openSqliteStore(home, { blobs, now, reserve, warn });
  return { store, blobs, reserve, waker: new StoreWaker(store, (error) => warn(messageOf(error)), now) };
}
