import { blobIdOf } from "./blob-id.js";
import type { Blobs } from "./blobs.js";

const MARK = Buffer.from("These blobs belong to a Perdure cluster.\n");

/** Marks a blob store as a cluster's, so that `gc` from a SQLite home leaves its blobs alone. */
export const CLUSTER_MARK = blobIdOf(MARK);

/** Stores the mark before this process's first blob. */
export function markedAsClusters(blobs: Blobs): Blobs {
  let marked = false;
  return {
    shared: blobs.shared,
    async put(bytes: Uint8Array): Promise<string> {
      if (!marked) await blobs.put(MARK);
      marked = true;
      return blobs.put(bytes);
    },
    get: (id) => blobs.get(id),
    has: (id) => blobs.has(id),
    remove: (id) => blobs.remove(id),
    list: () => blobs.list(),
  };
}
