import { structuredPatch } from "diff";

/** Past this many changed lines a search for the shortest diff takes seconds, so every line counts as changed. */
const MAX_EDITS = 2000;

function linesOf(text: string): string[] {
  return text === "" ? [] : text.replace(/\n$/, "").split("\n");
}

/** The hunks that turn one text into the other, with no file header. CRLF counts as LF. */
export function unifiedDiff(oldText: string, newText: string): string {
  const [before, after] = [oldText.replaceAll("\r\n", "\n"), newText.replaceAll("\r\n", "\n")];
  const [removed, added] = [linesOf(before), linesOf(after)];
  const hunks = structuredPatch("", "", before, after, "", "", { context: 3, maxEditLength: MAX_EDITS })?.hunks ?? [
    {
      oldStart: 1,
      oldLines: removed.length,
      newStart: 1,
      newLines: added.length,
      lines: [...removed.map((line) => `-${line}`), ...added.map((line) => `+${line}`)],
    },
  ];
  const range = (start: number, lines: number): string => `${lines === 0 ? start - 1 : start},${lines}`;
  return hunks
    .flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`,
      ...lines,
    ])
    .join("\n");
}
