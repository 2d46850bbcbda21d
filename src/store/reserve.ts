import { randomBytes } from "node:crypto";
import { appendFileSync, statfsSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { codeOf, isDiskFull } from "../base/errors.js";
import { databasePath, PRIVATE_FILE } from "./home.js";

const FEWEST_SLICES = 2;
const MOST_SLICES = 8;
/** Deleting from a larger database rewrites more of it. */
const DATABASE_BYTES_PER_SLICE = 2 << 20;
const FILL_EVERY = 50;
const LARGEST_SLICE = 256 << 10;
/** The reserve takes at most this share of a very small disk. */
const LARGEST_SHARE = 1 / 4;

/**
 * A file in the home that keeps some of the disk for the ways out of a full one: opening the store, deleting, `gc`,
 * `cancel` and a person's command. It is given up a slice at a time, so that a command which fills the disk can't take it all.
 */
export class Reserve {
  private readonly file: string;
  private users = 0;
  private appends = 0;
  /** The size to grow back to. */
  private owed = 0;

  constructor(private readonly home: string) {
    this.file = join(home, "reserve");
  }

  /** Whether there is more room than drawing on the reserve makes. */
  hasRoom(): boolean {
    const { free, slice } = this.disk();
    return free > 2 * slice;
  }

  /** Grows it to the size that the database calls for, as far as there is room. A cluster's node gets the largest. */
  fill(): void {
    const stored = statSync(databasePath(this.home), { throwIfNoEntry: false })?.size ?? Infinity;
    const slices = Math.min(MOST_SLICES, Math.max(FEWEST_SLICES, Math.ceil(stored / DATABASE_BYTES_PER_SLICE)));
    this.owed = Math.max(this.owed, slices * this.disk().slice);
    if (this.users === 0) this.repay();
  }

  /** Keeps it in step with a database that grows while the process runs. */
  noteAppend(): void {
    try {
      if (++this.appends % FILL_EVERY === 0) this.fill();
    } catch {
      // The append is stored, and must not look failed.
    }
  }

  /** Runs `work` with some room on the disk, and lets it `draw` more. */
  async use<T>(work: () => Promise<T>): Promise<T> {
    this.users++;
    try {
      const { free, slice } = this.disk();
      if (free < slice) this.draw();
      return await work();
    } finally {
      if (--this.users === 0) this.repay();
    }
  }

  /** Frees a slice. False outside `use`, or when none is left. */
  draw(): boolean {
    const size = this.users > 0 ? this.size() : 0;
    if (size === 0) return false;
    this.owed = Math.max(this.owed, size);
    truncateSync(this.file, Math.max(0, size - this.disk().slice));
    return true;
  }

  private repay(): void {
    const missing = this.owed > 0 ? this.owed - this.size() : 0;
    try {
      // Zeros would take no room on a file system that compresses.
      if (missing > 0) appendFileSync(this.file, randomBytes(missing), { mode: PRIVATE_FILE });
      this.owed = 0;
    } catch (error) {
      if (!isDiskFull(error)) throw error;
    }
  }

  private size(): number {
    return statSync(this.file, { throwIfNoEntry: false })?.size ?? 0;
  }

  private disk(): { free: number; slice: number } {
    try {
      const { bsize, blocks, bfree, bavail } = statfsSync(this.home);
      // A file system without a size, such as ramfs, reports no blocks.
      if (blocks === 0) return { free: Infinity, slice: 0 };
      const slice = Math.min(LARGEST_SLICE, Math.floor((blocks * bsize * LARGEST_SHARE) / MOST_SLICES));
      return { free: (process.getuid?.() === 0 ? bfree : bavail) * bsize, slice };
    } catch (error) {
      // Whatever needs the home next says that it is gone.
      if (codeOf(error) === "ENOENT") return { free: Infinity, slice: 0 };
      throw error;
    }
  }
}
