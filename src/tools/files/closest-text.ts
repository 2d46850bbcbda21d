import { head } from "../../base/text.js";
import { containsMask, MASK } from "../../session/format/mask.js";

const MOST_SHOWN = 20;
const LINE_LENGTH = 300;
/** In a larger file, comparing every line piece by piece would hold up other sessions. */
const MAX_COMPARED = 2e6;
/** The share of `oldText` that a passage must have to be called close. */
const CLOSE = 0.5;

/** Without the differences that a model does not see or does not copy. */
function bare(text: string): string {
  return text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s\p{Cf}]+/gu, "")
    .replace(/["`\u2018-\u201f]/g, "'")
    .replace(/[\p{Pd}\u2212]/gu, "-");
}

function triples(text: string): Set<string> {
  const found = new Set<string>();
  for (let at = 0; at + 3 <= text.length; at++) found.add(text.slice(at, at + 3));
  return found;
}

function lineHolding(lines: readonly string[], wanted: string): number | undefined {
  let at = wanted ? lines.join("").indexOf(wanted) : -1;
  if (at < 0) return undefined;
  return lines.findIndex(({ length }) => {
    at -= length;
    return at < 0;
  });
}

/** Where a passage starts that shares the most whole lines with the wanted ones. */
function sharingLines(lines: readonly string[], wanted: readonly string[]): number | undefined {
  const positions = new Map(wanted.slice(0, 200).map((line, index) => [line, index]));
  const votes = new Map<number, number>();
  lines.forEach((line, index) => {
    const position = positions.get(line);
    // A lone bracket is everywhere, so it says nothing.
    if (position === undefined || line.length < 4) return;
    votes.set(index - position, (votes.get(index - position) ?? 0) + line.length);
  });
  return [...votes].sort((a, b) => b[1] - a[1])[0]?.[0];
}

/** Where a passage starts that has the line most like the longest wanted one. */
function mostAlike(lines: readonly string[], wanted: readonly string[]): number | undefined {
  const longest = wanted.reduce((a, b) => (b.length > a.length ? b : a));
  const sought = triples(longest);
  let best: { index: number; score: number } | undefined;
  for (const [index, line] of lines.entries()) {
    const own = [...triples(line)];
    const shared = own.filter((triple) => sought.has(triple)).length;
    const score = shared / (sought.size + own.length);
    if (shared >= CLOSE * sought.size && score > (best?.score ?? 0)) best = { index, score };
  }
  return best && best.index - wanted.indexOf(longest);
}

/** Names what looks like ASCII or like nothing, which a model would copy wrongly again. */
function lookalikesIn(passage: string, wanted: string): string {
  const odd = [...new Set(passage.match(/[\p{Cf}\p{Zs}\p{Pd}\p{Pi}\p{Pf}\u2212]/gu))]
    .filter((mark) => mark > "\x7f" && !wanted.includes(mark))
    .map((mark) => `${mark} (U+${mark.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")})`);
  return odd.length > 0 ? `The file has ${odd.slice(0, 6).join(", ")}. ` : "";
}

/** Quotes the text closest to `wanted`, so that the model can retry without reading the file. */
export function closestText(text: string, wanted: string): string {
  if (containsMask(wanted)) return `${MASK} stands for a secret that is hidden from you. Match the text beside it.`;
  if (/^\d+\t/.test(wanted)) return "Leave out the line numbers that read puts before each line.";
  const lines = text.split("\n");
  const [ours, theirs] = [lines.map(bare), wanted.trim().split("\n").map(bare)];
  const found =
    lineHolding(ours, theirs.join("")) ??
    sharingLines(ours, theirs) ??
    (text.length <= MAX_COMPARED ? mostAlike(ours, theirs) : undefined);
  if (found === undefined) return "Nothing there is close to it. Read the file again and copy the text exactly.";
  const first = Math.max(found, 0);
  const shown = lines.slice(first, first + Math.min(theirs.length, MOST_SHOWN)).map((line) => head(line, LINE_LENGTH));
  const numbered = shown.map((line, index) => `${first + index + 1}\t${line}`);
  return `Whitespace counts. ${lookalikesIn(shown.join(""), wanted)}The closest text is:\n${numbered.join("\n")}`;
}
