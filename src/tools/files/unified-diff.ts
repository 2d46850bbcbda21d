import { formatPatch, OMIT_HEADERS, type StructuredPatch, structuredPatch } from "diff";

/** Past this many changed lines a search for the shortest diff takes seconds, so every line counts as changed. */
const MAX_EDITS = 2000;

function linesOf(text: string): string[] {
  return text === "" ? [] : text.replace(/\n$/, "").split("\n");
}

/** With a callback, the search lets other work run after each edit that it tries. */
function shortestPatch(before: string, after: string): Promise<StructuredPatch | undefined> {
  return new Promise((callback) => {
    structuredPatch("", "", before, after, "", "", { context: 3, maxEditLength: MAX_EDITS, callback });
  });
}

/** The hunks that turn one text into the other, with no file header. CRLF counts as LF. */
export async function unifiedDiff(oldText: string, newText: string): Promise<string> {
  const [before, after] = [oldText.replaceAll("\r\n", "\n"), newText.replaceAll("\r\n", "\n")];
  const [removed, added] = [linesOf(before), linesOf(after)];
  const hunks = (await shortestPatch(before, after))?.hunks ?? [
    {
      oldStart: 1,
      oldLines: removed.length,
      newStart: 1,
      newLines: added.length,
      lines: [...removed.map((line) => `-${line}`), ...added.map((line) => `+${line}`)],
    },
  ];
  const patch = { oldFileName: "", newFileName: "", oldHeader: "", newHeader: "", hunks };
  return formatPatch(patch, OMIT_HEADERS).slice(0, -1);
}
