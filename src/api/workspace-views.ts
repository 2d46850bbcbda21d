import { z } from "zod";

export const FileChange = z.object({
  path: z.string(),
  status: z.enum(["added", "modified", "deleted"]),
  additions: z.number(),
  deletions: z.number(),
  binary: z.boolean(),
});
export type FileChange = z.infer<typeof FileChange>;

/** A file that is there but outside a snapshot, so it can't be compared, and no rewind or apply changes it. */
export const LeftOut = z.object({ path: z.string(), reason: z.enum(["ignored", "skipped"]) });
export type LeftOut = z.infer<typeof LeftOut>;

export const Diff = z.object({
  files: z.array(FileChange),
  patch: z.string(),
  truncated: z.boolean(),
  leftOut: z.array(LeftOut).optional(),
});
export type Diff = z.infer<typeof Diff>;

export const ShellView = z.object({
  /** An absolute path on the host. */
  cwd: z.string(),
  /** The variables that the session exported. */
  env: z.record(z.string(), z.string()),
  unset: z.array(z.string()),
  functions: z.array(z.string()),
  aliases: z.record(z.string(), z.string()),
  umask: z.string().nullable(),
  services: z.array(z.object({ name: z.string(), command: z.string(), cwd: z.string() })),
});
export type ShellView = z.infer<typeof ShellView>;

export const JobKind = z.enum(["service", "task"]);
export type JobKind = z.infer<typeof JobKind>;

export const Job = z.object({
  name: z.string(),
  command: z.string(),
  kind: JobKind,
  status: z.enum(["running", "exited", "stopped"]),
  exitCode: z.number().nullable(),
});
export type Job = z.infer<typeof Job>;

export const DirectoryEntry = z.object({
  name: z.string(),
  kind: z.enum(["file", "directory", "symlink"]),
  bytes: z.number(),
});
export type DirectoryEntry = z.infer<typeof DirectoryEntry>;

export const FileView = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("directory"), path: z.string(), entries: z.array(DirectoryEntry) }),
  z.object({
    kind: z.literal("file"),
    path: z.string(),
    bytes: z.number(),
    /** Null for a binary file. */
    text: z.string().nullable(),
    truncated: z.boolean(),
  }),
]);
export type FileView = z.infer<typeof FileView>;

export const CommandResult = z.object({
  /** Standard output and error, interleaved. */
  output: z.string(),
  /** Null when the command was stopped. */
  exitCode: z.number().nullable(),
  timedOut: z.boolean(),
  /** What else the reader should know: dropped output, a process left behind, a directory that is gone. */
  notes: z.array(z.string()),
});
export type CommandResult = z.infer<typeof CommandResult>;

/** What a terminal hands to the gateway, so that commands find the person's toolchains and git identity. */
export const Toolchain = z.object({ env: z.record(z.string(), z.string()) });
export type Toolchain = z.infer<typeof Toolchain>;
