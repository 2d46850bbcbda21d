import type { ChangedFile } from "../../api/comparison.js";
import type { Diff, FileChange } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import { readUpTo } from "../../base/files.js";
import { gitOutput } from "./git.js";
import { PERMISSIONS_NAME } from "./permissions.js";
import type { Snapshot } from "./snapshots.js";
import type { Context } from "./store.js";
import { EMPTY_TREE, LISTING_BYTES } from "./trees.js";
import { locate } from "./uploads.js";

const PATCH_BYTES = 1 << 20;
/** The format of `git diff-tree` that `readChanges` takes. */
export const SUMMARY: readonly string[] = ["--raw", "--numstat", "-z"];
const STATUSES: Readonly<Record<string, ChangedFile["status"]>> = { A: "added", D: "deleted", R: "renamed" };

export async function diff(context: Context, from: Snapshot | null, to: Snapshot | null): Promise<Diff> {
  const before = from && (await locate(context, from));
  const after = to && (await locate(context, to));
  const store = (after ?? before)?.store;
  if (!store || before?.tree === after?.tree) return { files: [], patch: "", truncated: false };
  const env = { GIT_ALTERNATE_OBJECT_DIRECTORIES: `../${(before?.store ?? store).name}/objects` };
  const trees = [before?.tree ?? EMPTY_TREE, after?.tree ?? EMPTY_TREE];
  const paths = ["--", `:(exclude)${PERMISSIONS_NAME}`];
  const compare = (format: readonly string[]): AsyncIterable<Buffer> =>
    gitOutput(store.path, ["diff-tree", "-r", "--no-renames", ...format, ...trees, ...paths], { env });
  const [changes, patch] = await Promise.all([readChanges(compare(SUMMARY)), readPatch(compare(["--patch"]))]);
  // Git looked for no renames, so none has that status.
  return { files: changes.map(({ version, ...change }) => change as FileChange), ...patch };
}

/** A patch past the limit is cut at the end of a line. */
export async function readPatch(
  output: AsyncIterable<Buffer>,
  limit = PATCH_BYTES,
): Promise<Pick<Diff, "patch" | "truncated">> {
  const { bytes, truncated } = await readUpTo(output, limit);
  return { patch: bytes.toString("utf8", 0, truncated ? bytes.lastIndexOf("\n") + 1 : undefined), truncated };
}

/** Git prints each file's modes, ids, status and path, and then the line counts of each. A rename has two paths. */
export async function readChanges(summary: AsyncIterable<Buffer>): Promise<ChangedFile[]> {
  const { bytes, truncated } = await readUpTo(summary, LISTING_BYTES);
  if (truncated) throw new PerdureError("limit", "Too many files differ to list them. Compare closer entries.");
  const fields = bytes.toString().split("\0").reverse();
  const files: ChangedFile[] = [];
  while (fields.at(-1)?.startsWith(":")) {
    const [, , before = "", after = "", letters = ""] = fields.pop()?.split(" ") ?? [];
    const status = STATUSES[letters.charAt(0)] ?? "modified";
    const from = status === "renamed" ? { from: fields.pop() ?? "" } : {};
    const version = `${before.slice(0, 12)}..${after.slice(0, 12)}`;
    files.push({ path: fields.pop() ?? "", status, ...from, version, additions: 0, deletions: 0, binary: false });
  }
  return files.map((file) => {
    const [added, deleted] = fields.pop()?.split("\t") ?? [];
    if (file.status === "renamed") fields.length -= 2;
    return { ...file, additions: Number(added) || 0, deletions: Number(deleted) || 0, binary: added === "-" };
  });
}
