import type { Comparison, Conflict } from "../../api/comparison.js";
import type { Diff, FileView } from "../../api/workspace-views.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";

/** The part of a checkpoint that describes files. A whole `Checkpoint` is one too. */
export type Snapshot = Pick<Checkpoint, "store" | "files" | "git" | "packs">;

export interface TakeOptions {
  /** Another machine may hold what a step half wrote. Its copy then counts as behind, even if nothing changed here. */
  afterCrash?: boolean;
}

export interface Filled {
  /** `kept`: the directory was there and is not behind. `updated`: the session had run on another machine. */
  outcome: "created" | "updated" | "kept";
  /** Ignored files could not be brought back, or may be out of date. The setup command should run. */
  ignoredMissing: boolean;
  /** What else did not come back. */
  notes: string[];
}

/** A snapshot. With `directory`, it was just taken there, and what it lacks can be looked for on disk. */
export interface Compared {
  snapshot: Snapshot | null;
  directory?: string | undefined;
}

export interface Detail {
  /** Only this file, with its patch. */
  path?: string | undefined;
  /** One patch of every file for `git apply`, so with no renames and nothing decoded. */
  exact?: boolean;
}

/** What an action would change. `stamp` differs whenever that does. */
export type Planned = Comparison & { stamp: string };

export interface Applied {
  /** The files that were written or removed. Empty on a conflict. */
  files: string[];
  conflicts: string[];
}

/**
 * A directory's files through time, kept as git trees under `<home>/snapshots`.
 * Directories are absolute paths on the host. Several processes may use one home at once.
 */
export interface Snapshots {
  /**
   * Durable when it resolves, uploaded when blobs are shared, and equal to `previous` when nothing changed.
   * `previous` is the session's latest. `files` is null when the directory is gone or past a limit.
   * `notes` names what was left out, in the same words each time.
   */
  take(
    directory: string,
    previous: Snapshot | null,
    options?: TakeOptions,
  ): Promise<{ snapshot: Snapshot; notes: string[] }>;
  /**
   * Makes the files those of `target`, leaving alone whatever is or was ignored or skipped, and the repository.
   * Take a snapshot first to be able to undo it. Returns notes for people, such as the commits that stay.
   * To finish a restore that was cut off, give that snapshot as `begunFrom`: what was edited since is left alone too.
   */
  restore(directory: string, target: Snapshot, begunFrom?: Snapshot): Promise<string[]>;
  /**
   * Readies a managed directory: creates it whole or not at all, or brings it up to `target` when it is behind.
   * Cheap otherwise, so call it at every wake. Ignored files and git history come from `source` where it exists.
   */
  fill(directory: string, target: Snapshot | null, source?: string): Promise<Filled>;
  /** What the last `fill` that changed the directory returned, until `finishFill` says that its caller has acted on it. */
  unfinishedFill(directory: string): Promise<Filled | undefined>;
  finishFill(directory: string): Promise<void>;
  /** False when a managed directory is missing or behind. Its files are then those of `latest`: don't take or read it. */
  isFilled(directory: string, latest: Snapshot | null): Promise<boolean>;
  /** Null is an empty directory. The two may be in different stores. The patch is cut at 1 MB. */
  diff(from: Snapshot | null, to: Snapshot | null): Promise<Diff>;
  /**
   * Merges the changes from `base` to `changed` into a directory, line by line. On a conflict nothing changes.
   * A change to a protected path is a conflict. `earlier` is the `changed` that was last merged into this directory.
   */
  apply(base: Snapshot | null, changed: Snapshot, directory: string, earlier?: Snapshot): Promise<Applied>;
  /** Unlike `diff`, it takes no file that only entered or left the snapshots for added or deleted. */
  compare(from: Compared, to: Compared, detail: Detail): Promise<Comparison>;
  /** What `restore` and `apply` would do, from the plans that they make. */
  previewRestore(current: Compared & { directory: string }, target: Snapshot, detail: Detail): Promise<Planned>;
  previewApply(
    base: Snapshot | null,
    fork: Compared & { snapshot: Snapshot },
    into: { directory: string; earlier: Snapshot | undefined },
    detail: Detail,
  ): Promise<Planned & { conflicts: Conflict[] }>;
  /** A file (its first 1 MB) or a listing. `path` is relative. Throws `not_found`, or `forbidden` when it leads outside. */
  view(snapshot: Snapshot | null, path: string): Promise<FileView>;
  /** The blobs from which another machine rebuilds the snapshot. */
  blobsOf(snapshot: Snapshot): Promise<string[]>;
  /** Frees the memory that speeds up `take`, and waits for the packing that it began. Call it when a session sleeps. */
  release(directory: string): Promise<void>;
  /** Drops what is recorded about a managed directory that the caller removes. Its snapshots go with `collect`. */
  forget(directory: string): Promise<void>;
  /** Frees everything that only unlisted snapshots need, sparing those taken after `before` (epoch milliseconds). */
  collect(keep: { checkpoints: readonly Snapshot[]; before: number }): Promise<{ bytes: number }>;
  /** Writes the snapshots to one new file, with their git history, which is read from `source` where it exists. */
  exportPack(snapshots: readonly Snapshot[], source: string | undefined, file: string): Promise<{ notes: string[] }>;
  /**
   * Reads a file from `exportPack`, as untrusted, into a new store. Throws `invalid` or `limit`, and then keeps nothing.
   * Returns the given checkpoints, in order, with `store` and `packs` replaced.
   */
  importPack<T extends Snapshot>(file: string, snapshots: readonly T[]): Promise<T[]>;
}
