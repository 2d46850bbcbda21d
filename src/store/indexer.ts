import { setImmediate as nextTurn } from "node:timers/promises";
import { searchable, typesWith } from "../session/format/event-table.js";
import type { Entry } from "../session/format/events.js";
import type { Blobs } from "./blobs.js";
import { type EntryRow, loadEntry } from "./codec.js";
import type { Segment } from "./lineage.js";
import { slicesOf, termsOf } from "./search-terms.js";

export const SEARCHED: ReadonlySet<string> = new Set(typesWith("search"));
const BATCH_ENTRIES = 256;
const BATCH_CHARACTERS = 100_000;
/** The index is written when appends pause for this long, or after so many such waits without a pause. */
const QUIET_MS = 1000;
const MOST_WAITS = 30;
/** Indexing yields to the event loop this often. */
const LONGEST_STRETCH_MS = 5;

export interface Piece extends Segment {
  /** Terms are joined by spaces. */
  texts: { seq: number; terms: string }[];
}

/** A store's search index. It records what is left, so any process can go on after any other. */
export interface IndexTables {
  /** What to index when appends pause, the highest log first. */
  behind(): Promise<Segment[]>;
  rows(segment: Segment, limit: number): Promise<EntryRow[]>;
  /** Must allow for another process having indexed some of the pieces, or deleted their session, since they were read. */
  store(pieces: Piece[]): Promise<void>;
}

/** A damaged entry is reported to whoever reads it. Here it would stop every search of every session. */
export function readable(row: EntryRow): Entry | undefined {
  try {
    return loadEntry(row, "a log");
  } catch {
    return undefined;
  }
}

/** Keeps a search index up with the logs. */
export class Indexer {
  private timer: NodeJS.Timeout | undefined;
  private appended = false;
  private inBackground = false;
  private stopped = false;

  constructor(
    private readonly tables: IndexTables,
    private readonly blobs: Blobs,
  ) {}

  noteAppend(): void {
    if (this.timer) this.appended = true;
    else if (!this.stopped) this.waitForQuiet(1);
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  async catchUp(behind: readonly Segment[]): Promise<void> {
    const left = [...behind];
    while (left.length > 0) await this.tables.store(await this.nextBatch(left));
  }

  private waitForQuiet(waits: number): void {
    this.appended = false;
    this.timer = setTimeout(() => {
      this.timer = undefined;
      if (this.inBackground || (this.appended && waits < MOST_WAITS)) return this.waitForQuiet(waits + 1);
      this.inBackground = true;
      this.tables
        .behind()
        .then((behind) => this.catchUp(behind))
        // What failed stays in `unindexed`. The next search tries again, and can report the error.
        .catch(() => undefined)
        .finally(() => {
          this.inBackground = false;
        });
    }, QUIET_MS).unref();
  }

  /** Takes from the end of `left`, which gives FTS5 the ascending rowids that it can write in one segment. */
  private async nextBatch(left: Segment[]): Promise<Piece[]> {
    const pieces: Piece[] = [];
    let room = BATCH_ENTRIES;
    let characters = 0;
    let pauseAt = 0;
    while (room > 0 && characters < BATCH_CHARACTERS) {
      const segment = left.pop();
      if (!segment) break;
      const rows = await this.tables.rows(segment, room);
      const piece: Piece = { ...segment, texts: [] };
      for (const row of rows) {
        if (performance.now() > pauseAt)
          pauseAt = (await nextTurn().then(() => performance.now())) + LONGEST_STRETCH_MS;
        const terms = await this.termsIn(row);
        if (terms !== "") piece.texts.push({ seq: row.seq, terms });
        piece.through = row.seq;
        characters += terms.length;
        if (characters >= BATCH_CHARACTERS) break;
      }
      room -= Math.max(1, rows.length);
      pieces.push(piece);
      if (piece.through < segment.through) left.push({ ...segment, after: piece.through });
    }
    return pieces;
  }

  private async termsIn(row: EntryRow): Promise<string> {
    const entry = SEARCHED.has(row.type) && readable(row);
    const content = entry && searchable(entry);
    return content ? (await termsOf(slicesOf(content, this.blobs))).join(" ") : "";
  }
}
