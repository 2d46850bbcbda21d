import type { Readable, Writable } from "node:stream";
import type { CommandResult, FileView, Job, JobKind, ShellView, Toolchain } from "../api/workspace-views.js";
import type { SandboxName } from "../config/settings.js";
import type { Checkpoint, WorkspaceRef } from "../session/format/checkpoint.js";
import type { Area } from "./layout.js";
import type { Snapshots, TakeOptions } from "./snapshots/snapshots.js";

/** Enough to find a session's files, awake or asleep. */
export interface SessionFiles {
  session: string;
  ref: WorkspaceRef;
  /** The session's latest, or null before its first. */
  checkpoint: Checkpoint | null;
}

export interface OpenOptions extends SessionFiles {
  /** The admin. Anyone else's commands need a real sandbox, and get none of the host's identity, mounts or variables. */
  trusted: boolean;
  toolchain: Toolchain | undefined;
  /** Protected in addition to those in the settings. */
  protectedPaths: readonly string[];
  /** Sessions with the same key, from `homeKeyOf`, have one `$HOME`. Without one, the session has its own. */
  homeKey?: string;
  /** Folders under `$HOME`, such as `.claude`, of which this session has its own. They start empty. */
  privatePaths?: readonly string[];
  /** Never run the setup command. */
  noSetup?: boolean;
  /** Not called for a task that `stop` or `close` ended. */
  onTaskEnd: (job: Job, logTail: string) => void;
}

export interface RunOptions {
  timeoutMs: number;
  signal: AbortSignal;
  /** Start at the root with a fresh shell state, and save none. For checks that the agent must not steer. */
  pristine?: boolean;
  /**
   * `$HOME` holds only what comes from the user, and is thrown away afterwards. It saves no shell state and leaves no
   * process. With no real sandbox, `$HOME` is the user's as ever.
   */
  emptyHome?: boolean;
  /**
   * It can write only to /tmp, has no network, saves no shell state and leaves no process. Throws `forbidden` with no
   * real sandbox.
   */
  readOnly?: boolean;
  /** Outside the sandbox, as `planOnHost` says. The caller must have a person's word for this very command. */
  host?: boolean;
  /** Gets the output as it comes, unmasked. */
  onOutput?: (chunk: Buffer) => void;
}

export interface HostPlan {
  /** Where it starts, on the host. */
  directory: string;
  /** A folder of git's hooks that the agent can write. All hooks are then turned off. */
  skippedHooks: string | undefined;
  /** Where each of git's remotes pushes to, in words. */
  remotes: string[];
}

export interface GitState {
  /** The top of the repository, as commands see it. */
  top: string;
  /** Git can't change it, as in a fork of one of its folders. */
  readOnly: boolean;
  head: string | null;
  branch: string | null;
  /** Undefined when git could not tell. */
  clean: boolean | undefined;
}

export interface Jobs {
  /** Starts in the shell's current directory and environment, which a service keeps for every later start. */
  start(job: { name: string; command: string; kind: JobKind }): Promise<Job>;
  stop(name: string): Promise<Job>;
  list(): Job[];
  logs(name: string): Promise<string>;
}

export interface Process {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  exited: Promise<number | null>;
  kill(): Promise<void>;
}

export interface CheckpointResult {
  checkpoint: Checkpoint;
  /** What the snapshot left out and why. Each thing is reported once while the session is awake. */
  notes: string[];
}

/** An awake session's files, shell and jobs. The sandbox starts with the first process. */
export interface Workspace {
  /** The directory on the host. */
  readonly root: string;
  /** The same directory as commands and the model see it. */
  readonly visibleRoot: string;
  /** The shell's current directory, as commands see it. */
  readonly directory: string;
  readonly sandbox: SandboxName;
  /** Whether the sandbox keeps commands from the host. */
  readonly confined: boolean;
  readonly jobs: Jobs;
  /** What the model should be told about this wake: what did not come back, or that the files moved. */
  readonly wakeNotes: readonly string[];
  /**
   * The real host path for a path that the model gave, relative to the root or absolute as it sees it.
   * Throws `forbidden` when it leads outside the workspace or into the Perdure home, symlinks included, and for
   * "write" when it is protected. The sandbox's own `$HOME` and `/tmp` count as inside, and for "read" so does the
   * rest of the workspace's repository.
   */
  resolve(path: string, access: "read" | "write"): Promise<string>;
  /** What the model calls a path from `resolve`. It is relative to the root, unless it is in `$HOME` or `/tmp`. */
  nameOf(real: string): string;
  /** Undefined outside a repository. It starts the sandbox. */
  gitState(): Promise<GitState | undefined>;
  /** Other sessions have the same `$HOME`. */
  readonly sharesHome: boolean;
  /** A `$HOME` that is never the user's own, and then the folders that are mounted over it. */
  readonly privateHome: readonly Area[];
  /** Host directories under the root that tools must not look into. */
  readonly hidden: readonly string[];
  run(command: string, options: RunOptions): Promise<CommandResult>;
  /** How a command with `host` would run now. Throws when it may not. */
  planOnHost(command: string): Promise<HostPlan>;
  /** A program in the sandbox with piped streams, such as a project's MCP server. It ends with `close`. */
  spawn(command: string, args: readonly string[], env: Record<string, string>): Promise<Process>;
  /** Durable when it resolves. Equal to the last one when nothing changed. */
  checkpoint(options?: TakeOptions): Promise<CheckpointResult>;
  /**
   * Makes files, shell state and services those of `target`. Take a checkpoint first. Returns notes for people.
   * Given that checkpoint as `begunFrom`, it finishes a restore that was cut off, and spares files edited since.
   */
  restore(target: Checkpoint, begunFrom?: Checkpoint): Promise<string[]>;
  /** Ends every process. */
  close(): Promise<void>;
}

/** What reading a workspace's files needs. */
export type WorkspaceFiles = Pick<Workspace, "root" | "visibleRoot" | "hidden" | "resolve">;

export interface Project {
  /** The same after the directory moves, and different for an unrelated directory. */
  id: string;
  root: string;
}

export interface Workspaces extends Pick<Snapshots, "diff" | "apply" | "compare" | "previewRestore" | "previewApply"> {
  viewSnapshot: Snapshots["view"];
  /** Whether commands run in a real sandbox. */
  confines(): Promise<boolean>;
  pathOf(ref: WorkspaceRef): string;
  /** Where commands see the files: `pathOf`, or a fork's `mountAt` in a sandbox that remaps paths. */
  visiblePathOf(ref: WorkspaceRef): Promise<string>;
  /** Fills a managed directory that is missing or behind, loads the shell state and starts the services. */
  open(options: OpenOptions): Promise<Workspace>;
  /** The files as they are now with the checkpoint's shell state, waking nothing. An unfilled fork gives its checkpoint. */
  capture(place: SessionFiles): Promise<CheckpointResult>;
  shellOf(place: SessionFiles): Promise<ShellView>;
  /** A file or a listing, waking nothing, with the confinement of `resolve`. An unfilled fork is read from its snapshot. */
  view(place: SessionFiles, path: string): Promise<FileView>;
  /** The files for reading, waking nothing. Undefined for a managed directory that is yet to be filled. */
  files(place: Omit<SessionFiles, "session">): Promise<WorkspaceFiles | undefined>;
  /** Logs outlast sleep. */
  jobLog(session: string, name: string): Promise<string>;
  /** Removes a session's tmp, logs and own managed directory. Never a person's directory. */
  remove(session: string): Promise<void>;
  /** The names of the managed directories on this machine. */
  copies(): Promise<string[]>;
  /** Whether a managed directory here is missing, or holds other files than the checkpoint's last upload. */
  isBehind(files: SessionFiles): Promise<boolean>;
  /** Removes a managed directory, which the next wake here fills again. Returns the bytes freed. */
  dropCopy(name: string): Promise<number>;
  /** The blobs that a checkpoint needs. */
  blobsOf(checkpoint: Checkpoint): Promise<string[]>;
  /** Frees snapshots, session folders and homes that are not listed, sparing what was written after `before`. */
  collect(keep: {
    checkpoints: Checkpoint[];
    sessions: Set<string>;
    homes: Set<string>;
    before: number;
  }): Promise<{ bytes: number }>;
}
