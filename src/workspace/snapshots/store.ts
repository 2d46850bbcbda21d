import { createHash, randomUUID } from "node:crypto";
import { closeSync, existsSync, futimesSync, openSync, readdirSync, readFileSync, writeSync } from "node:fs";
import { mkdir, rename, rmdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { ignoring, PerdureError } from "../../base/errors.js";
import { syncPath } from "../../base/files.js";
import { waitNotice } from "../../base/wait.js";
import type { Settings } from "../../config/settings.js";
import type { Blobs } from "../../store/blobs.js";
import { ifReachable } from "./confined.js";
import {
  makeFolder,
  namesIn,
  processOf,
  removeAll,
  sweep,
  temporaryName,
  undefinedIfGone,
  writeDurably,
} from "./durable.js";
import type { RawPath } from "./raw-path.js";

export interface Context {
  settings: Pick<Settings, "home" | "limits" | "protectedPaths">;
  blobs: Blobs;
  warn?: (message: string) => void;
  /** Awaited before a snapshot is taken, to keep `gc` from it. */
  beforeSnapshot?: () => Promise<unknown>;
}

export function snapshotsFolder({ settings }: Context, ...parts: string[]): string {
  return join(settings.home, "snapshots", ...parts);
}

export function isStoreName(name: string): boolean {
  return /^[\w-]{1,80}$/.test(name);
}

export function keyOf(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 24);
}

/** Writes an empty repository, which another process may be writing too. `idLength` is 40, or 64 for SHA-256. */
export async function initRepository(gitDir: string, idLength = 40): Promise<void> {
  await makeFolder(join(gitDir, "objects", "pack"));
  await makeFolder(join(gitDir, "refs"));
  const format = idLength === 64 ? "1\n[extensions]\n\tobjectformat = sha256" : "0";
  await writeDurably(join(gitDir, "config"), `[core]\n\trepositoryformatversion = ${format}\n`);
  await writeDurably(join(gitDir, "HEAD"), "ref: refs/heads/main\n");
}

/** What a store keeps: the trees of snapshots, or the commits of the project's own repository. */
export type Kind = "files" | "history";

/**
 * Bare git repositories: one of trees, and one of the project's commits for each length of id.
 * Objects are immutable, so writers need no lock among themselves. `pins/<id>` says that a tree or commit is whole
 * here and when it was last needed, and lists what a tree skipped.
 */
export class Store {
  readonly path: string;
  /** Outside the store, which a collection may remove. */
  private readonly locks: string;
  private readonly warn: Context["warn"];
  private newPins: string[] = [];

  constructor(
    context: Context,
    readonly name: string,
  ) {
    if (!isStoreName(name)) throw new PerdureError("invalid", `"${name}" can't name a snapshot store.`);
    this.warn = context.warn;
    this.path = snapshotsFolder(context, "stores", name);
    this.locks = snapshotsFolder(context, "collecting", name);
  }

  file(...parts: string[]): string {
    return join(this.path, ...parts);
  }

  /** The repository that holds `id`, or would. */
  repository(kind: Kind, id: string): string {
    return kind === "files" ? this.path : this.file(`history-${id.length}`);
  }

  /** Like `repository`, for writing. */
  async openRepository(kind: Kind, id: string): Promise<string> {
    const gitDir = this.repository(kind, id);
    if (!existsSync(join(gitDir, "HEAD"))) await initRepository(gitDir, id.length);
    return gitDir;
  }

  exists(): boolean {
    return this.epoch() !== undefined;
  }

  has(id: string): boolean {
    return existsSync(this.file("pins", id));
  }

  pin(id: string, skipped: readonly RawPath[] = []): void {
    const known = skipped.length > 0 ? this.skippedBy(id) : undefined;
    if (!this.has(id)) this.newPins.push(id);
    const fd = openSync(this.file("pins", id), "a", 0o600);
    try {
      for (const path of skipped) if (!known?.has(path)) writeSync(fd, `${path}\0`, null, "latin1");
      futimesSync(fd, new Date(), new Date());
    } finally {
      closeSync(fd);
    }
  }

  skippedBy(tree: string): Set<RawPath> {
    return new Set(ifReachable(() => readFileSync(this.file("pins", tree), "latin1").split("\0").slice(0, -1)));
  }

  /**
   * Runs `write`, which must end by pinning what it wrote. A collection that overlaps it may free objects that it
   * relied on, so it then runs again. What is remembered about the store's objects holds for one `epoch`.
   */
  async writing<T>(write: (epoch: string) => Promise<T>): Promise<T> {
    const waiting = this.warn && waitNotice(this.warn);
    for (;;) {
      const epoch = this.epoch();
      const collector = await this.collector();
      if (collector) {
        waiting?.(`\`gc\` in process ${processOf(collector)}`);
        await setTimeout(25);
      } else if (epoch === undefined) await this.create();
      else {
        this.newPins = [];
        try {
          const result = await write(epoch);
          if (this.epoch() === epoch) return result;
        } catch (error) {
          if (this.epoch() === epoch) throw error;
        }
        for (const id of this.newPins) await removeAll(this.file("pins", id));
      }
    }
  }

  /** Keeps writers out while `collect` runs. Undefined when the store is being made, or collected elsewhere. */
  async collecting<T>(collect: () => Promise<T>): Promise<T | undefined> {
    const lock = join(this.locks, temporaryName());
    await makeFolder(lock);
    try {
      if ((await sweep(this.locks)).length > 1 || !this.exists()) return undefined;
      await writeFile(this.file("epoch"), randomUUID(), { mode: 0o600 });
      await this.closeGates();
      return await collect();
    } finally {
      await removeAll(lock);
      // rmdir fails, and so keeps the folder, when another process has a lock file in it.
      await rmdir(this.locks).catch(() => undefined);
    }
  }

  /**
   * Runs `pack` with an empty folder, its gate, through which it must move every file that it adds or removes.
   * A collection takes the gate away, and so stops it without waiting, however long it is paused.
   * False when the store is being packed elsewhere, or a collection has begun.
   */
  async packing(pack: (gate: string) => Promise<void>): Promise<boolean> {
    const epoch = this.epoch();
    const gate = this.file("packing", temporaryName());
    try {
      await mkdir(dirname(gate), 0o700).catch(ignoring("EEXIST"));
      await mkdir(gate, 0o700);
      if ((await sweep(dirname(gate))).length > 1 || (await this.collector())) return false;
      await pack(gate);
      return true;
    } catch (error) {
      if (this.epoch() === epoch && !(await this.collector())) throw error;
      return false;
    } finally {
      await removeAll(gate);
    }
  }

  private async closeGates(): Promise<void> {
    for (const name of await namesIn(this.file("packing"))) {
      const doomed = this.file(temporaryName());
      await rename(this.file("packing", name), doomed).catch(undefinedIfGone);
      await removeAll(doomed);
    }
  }

  epoch(): string | undefined {
    return ifReachable(() => readFileSync(this.file("epoch"), "utf8"));
  }

  /** The lock of the collection that is under way. */
  private async collector(): Promise<string | undefined> {
    if (!existsSync(this.locks) || ifReachable(() => readdirSync(this.locks))?.length === 0) return undefined;
    return (await sweep(this.locks))[0];
  }

  private async create(): Promise<void> {
    await makeFolder(this.file("pins"));
    await initRepository(this.path);
    await writeDurably(this.file("epoch"), randomUUID());
    await syncPath(dirname(this.path));
  }
}
