import { z } from "zod";
import { BlobId } from "./content.js";

const GitId = z.string().regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/);

/** Files and shell at one moment. The conversation is the log up to the entry that holds this. */
export const Checkpoint = z.object({
  /** The snapshot store that holds `files`. A session and its forks share one. */
  store: z.string().regex(/^[\w-]{1,80}$/),
  /** Null when no snapshot could be taken. */
  files: GitId.nullable(),
  /** The project's own repository, if it is one. */
  git: z.object({ head: GitId.nullable(), branch: z.string().nullable() }).nullable(),
  /** Shell state and services. They may hold secrets, so they stay out of the log. Null while nothing was changed. */
  shell: BlobId.nullable(),
  services: z.number().int(),
  /** With shared blobs: the list of uploads from which another machine rebuilds `files` and the history. */
  packs: BlobId.optional(),
});
export type Checkpoint = z.infer<typeof Checkpoint>;

export const WorkspaceRef = z.discriminatedUnion("kind", [
  /** A person's own directory, which is never deleted. `node` is the machine that has it, in a cluster. */
  z.object({ kind: z.literal("directory"), path: z.string(), node: z.string().optional() }),
  /** A directory in the home, named after a session and filled from the checkpoint at first use. */
  z.object({
    kind: z.literal("managed"),
    name: z.string().regex(/^[\w-]{1,80}$/),
    /** For a fork: the host directory that its ignored files and git history come from. */
    source: z.string().optional(),
    /** For a fork: where its parent saw the files, and so where a sandbox mounts them. */
    mountAt: z.string().optional(),
  }),
]);
export type WorkspaceRef = z.infer<typeof WorkspaceRef>;
