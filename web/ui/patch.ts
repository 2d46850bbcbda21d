import { diffLines } from "diff";
import type { DiffLine } from "../../src/api/approval.js";

export interface Line extends DiffLine {
  /** Its number in the old and in the new file, where that is known. */
  before?: number;
  after?: number;
}

function linesOf(text: string, kind: Line["kind"]): Line[] {
  if (text === "") return [];
  return text
    .replace(/\r?\n$/, "")
    .split(/\r?\n/)
    .map((line) => ({ kind, text: line }));
}

export function linesOfEdit(before: string, after: string): Line[] {
  const changes = diffLines(before, after, { maxEditLength: 1000, ignoreNewlineAtEof: true });
  if (!changes) return [...linesOf(before, "removed"), ...linesOf(after, "added")];
  return changes.flatMap(({ value, added, removed }) => linesOf(value, added ? "added" : removed ? "removed" : "same"));
}

/** The lines of each file in git's patch, in the order of its list of files. */
export function filesOfPatch(patch: string): Line[][] {
  const files: Line[][] = [];
  let [header, inHunk, before, after] = ["", false, 0, 0];
  for (const row of patch.split("\n")) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)\S* @@ ?(.*)/.exec(row);
    const lines = files.at(-1);
    const text = row.slice(1).replace(/\r$/, "");
    if (row.startsWith("diff --git ")) {
      // A file that became a link comes twice under one header.
      if (row !== header) files.push([]);
      [header, inHunk] = [row, false];
    } else if (hunk) {
      [inHunk, before, after] = [true, Number(hunk[1]), Number(hunk[2])];
      if (before > 1) lines?.push({ kind: "gap", text: hunk[3] ?? "" });
    } else if (inHunk && row.startsWith("+")) lines?.push({ kind: "added", text, after: after++ });
    else if (inHunk && row.startsWith("-")) lines?.push({ kind: "removed", text, before: before++ });
    else if (inHunk && row.startsWith(" ")) lines?.push({ kind: "same", text, before: before++, after: after++ });
  }
  return files;
}

export type Pair = [Line | undefined, Line | undefined];

/** Puts each added line beside the removed one that it replaces. */
export function sideBySide(lines: readonly Line[]): Pair[] {
  const rows: Pair[] = [];
  let unmatched = 0;
  for (const line of lines) {
    const partner = rows[unmatched];
    if (line.kind === "removed") rows.push([line, undefined]);
    else if (line.kind !== "added") unmatched = rows.push([line, line]);
    else if (!partner) unmatched = rows.push([undefined, line]);
    else rows[unmatched++] = [partner[0], line];
  }
  return rows;
}
