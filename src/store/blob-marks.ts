// Blobs outside the home may be shared with another store by mistake, whose logs `gc` can't read. So each store
// leaves a mark among them, and `gc` frees nothing beside a mark that is not its own.
import { randomUUID } from "node:crypto";
import { realpathSync } from "node:fs";
import { ignoring, PerdureError } from "../base/errors.js";
import type { Records } from "../base/records.js";
import { oneLine } from "../base/text.js";
import { blobIdOf } from "./blob-id.js";
import type { Blobs } from "./blobs.js";

/** The only mark of format 1. Its homes still look for it. */
const CLUSTER = Buffer.from("These blobs belong to a Perdure cluster.\n");
/** A listing gives sizes, so an unusual one finds the marks without reading other blobs. */
const MARK_BYTES = 1021;
const OPENING = "These blobs belong to the Perdure store ";
const IDENTITY = "identity";

/** Where a store is. A copy of it has the same id, and is told apart by this. */
export type StorePlace = { home: string } | { database: string };

export class BlobMarks {
  private marked = false;

  constructor(
    private readonly blobs: Blobs,
    private readonly records: Records,
    private readonly place: StorePlace,
  ) {}

  /** Must come before this process stores a blob. */
  async mark(): Promise<void> {
    if (this.marked || !this.blobs.shared) return;
    await Promise.all((await this.own()).map((bytes) => this.blobs.put(bytes)));
    this.marked = true;
  }

  /** For a store whose sessions have moved into another. */
  async unmark(): Promise<void> {
    if (!(await this.records.get(IDENTITY, "store"))) return;
    for (const bytes of await this.own()) await this.blobs.remove(blobIdOf(bytes));
  }

  /** The blobs that nothing needs. Throws `conflict` when another store has used this place. */
  async unneeded(needed: ReadonlySet<string>): Promise<{ id: string; bytes: number }[]> {
    const own = new Set(this.blobs.shared ? (await this.own()).map(blobIdOf) : []);
    const list = async (): Promise<{ id: string; bytes: number }[]> => {
      const found = [];
      for await (const blob of this.blobs.list()) if (!needed.has(blob.id) && !own.has(blob.id)) found.push(blob);
      return found;
    };
    const found = await list();
    if (!this.blobs.shared || found.length === 0) return found;
    if (found.some(({ id }) => id === blobIdOf(CLUSTER))) {
      const advice = "Set PERDURE_DATABASE_URL to that cluster's database too. Nothing was freed.";
      throw new PerdureError("conflict", `The blobs at PERDURE_BLOB_URL belong to a cluster. ${advice}`);
    }
    // The first listing may have passed a newcomer's mark before it was there, and then met its first blob.
    for (const { id, bytes } of await list()) if (bytes === MARK_BYTES) await this.refuseIfMark(id);
    return found;
  }

  private async refuseIfMark(id: string): Promise<void> {
    const text = Buffer.from((await this.blobs.get(id).catch(ignoring("not_found"))) ?? []).toString();
    if (!text.startsWith(OPENING)) return;
    const problem = `The blobs at PERDURE_BLOB_URL are also used by the store ${oneLine(text.slice(OPENING.length), 300)}`;
    const advice = `Give each store a prefix of its own. If that one is gone for good, delete its mark, the blob ${id}.`;
    throw new PerdureError("conflict", `${problem}, so nothing was freed. ${advice}`);
  }

  private async own(): Promise<Buffer[]> {
    const { records, place } = this;
    if (!(await records.get(IDENTITY, "store"))) await records.put(IDENTITY, "store", randomUUID(), { ifVersion: 0 });
    const id = (await records.get(IDENTITY, "store"))?.value;
    const mark = Buffer.alloc(MARK_BYTES, " ");
    mark.write(`${OPENING}${id} in ${"home" in place ? realpathSync(place.home) : `the database ${place.database}`}`);
    return "home" in place ? [mark] : [CLUSTER, mark];
  }
}
