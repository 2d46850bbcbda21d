import { z } from "zod";
import { Seq } from "../session/format/content.js";
import { FileChange, LeftOut } from "./workspace-views.js";

export const ChangedFile = FileChange.extend({
  status: z.enum(["added", "modified", "deleted", "renamed"]),
  /** The path that a renamed file had. */
  from: z.string().optional(),
  /** It changes whenever the file's patch does. */
  version: z.string(),
});
export type ChangedFile = z.infer<typeof ChangedFile>;

/** Changes as people read them: renames are found, and text in any encoding is decoded. */
export const Comparison = z.object({
  files: z.array(ChangedFile),
  leftOut: z.array(LeftOut),
  /** Of the one file that `path` named. Empty without it. */
  patch: z.string(),
  truncated: z.boolean(),
});
export type Comparison = z.infer<typeof Comparison>;

/** Give it to the action as `expect`, which is then refused if it would do anything else. */
const stamp = z.string();

export const RewindPreview = Comparison.extend({
  stamp,
  /** Those of `files` that were changed from outside the session. */
  handEdited: z.array(z.string()),
  /** The turns and commands that would leave the conversation, in whole or in part. */
  leaving: z.array(z.object({ seq: Seq, label: z.string() })),
});
export type RewindPreview = z.infer<typeof RewindPreview>;

export const Conflict = z.object({
  path: z.string(),
  reason: z.enum(["lines", "whole", "deleted_in_target", "deleted_in_fork", "unreadable", "protected", "blocked"]),
  /** The competing lines, for the first few places. `line` counts in the target's file. */
  places: z.array(z.object({ line: z.number(), target: z.string(), fork: z.string() })),
});
export type Conflict = z.infer<typeof Conflict>;

export const ApplyPreview = Comparison.extend({ stamp, directory: z.string(), conflicts: z.array(Conflict) });
export type ApplyPreview = z.infer<typeof ApplyPreview>;
