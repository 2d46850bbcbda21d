import type { Diff, FileChange } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import { readUpTo } from "../../base/files.js";
import { gitOutput } from "./git.js";
import { PERMISSIONS_NAME } from "./permissions.js";
import type { Snapshot } from "./snapshots.js";
import type { Context } from "./store.js";
import { EMPTY_TREE, LISTING_BYTES } from "./trees.js";
import { locate } from "./uploads.js";

export const PATCH_BYTES = 1 << 20;

export async function diff(context: Context, from: Snapshot | null, to: Snapshot | null): Promise<Diff> {
  const before = from && (await locate(context, from));
  const after = to && (await locate(context, to));
  const store = (after ?? before)?.store;
  if (!store || before?.tree === after?.tree) return { files: [], patch: "", truncated: false };
  const env = { GIT_ALTERNATE_OBJECT_DIRECTORIES: `../${(before?.store ?? store).name}/objects` };
  const trees = [before?.tree ?? EMPTY_TREE, after?.tree ?? EMPTY_TREE];
  const paths = ["--", `:(exclude)${PERMISSIONS_NAME}`];
  const compare = (format: string[], limit: number): ReturnType<typeof readUpTo> =>
    readUpTo(gitOutput(store.path, ["diff-tree", "-r", "--no-renames", ...format, ...trees, ...paths], { env }), limit);
  const [summary, patch] = await Promise.all([
    compare(["--raw", "--numstat", "-z"], LISTING_BYTES),
    compare(["--patch"], PATCH_BYTES),
  ]);
  if (summary.truncated) throw new PerdureError("limit", "Too many files differ to list them. Compare closer entries.");
  const end = patch.truncated ? patch.bytes.lastIndexOf("\n") + 1 : undefined;
  return {
    files: changesIn(summary.bytes.toString()),
    patch: patch.bytes.toString("utf8", 0, end),
    truncated: patch.truncated,
  };
}

/** Git prints a status and a path for each file, and then the line counts of each in the same order. */
function changesIn(summary: string): FileChange[] {
  const fields = summary.split("\0").slice(0, -1);
  const count = fields.length / 3;
  return fields.slice(count * 2).map((counts, index) => {
    const [added, deleted] = counts.split("\t");
    const letter = fields[index * 2]?.at(-1);
    return {
      path: fields[index * 2 + 1] ?? "",
      status: letter === "A" ? "added" : letter === "D" ? "deleted" : "modified",
      additions: Number(added) || 0,
      deletions: Number(deleted) || 0,
      binary: added === "-",
    };
  });
}
