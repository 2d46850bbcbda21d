import { head } from "../../base/text.js";
import { containsMask, MASK } from "../../session/format/mask.js";

export type Replaced = { ok: true; text: string; line: number } | { ok: false; why: string };

/** Replaces the one occurrence of `oldText`. Either kind of line end matches, and the new lines get the file's own. */
export function replaceOnce(text: string, oldText: string, newText: string): Replaced {
  const plain = withLf(text);
  const wanted = withLf(oldText);
  const at = plain.indexOf(wanted);
  if (at < 0) return { ok: false, why: `oldText is not in the file. ${hintFor(plain, wanted)}` };
  const line = lineAt(plain, at);
  const again = plain.indexOf(wanted, at + 1);
  if (again >= 0) {
    const places = `first at lines ${line} and ${lineAt(plain, again)}`;
    return { ok: false, why: `oldText occurs more than once, ${places}. Include more of the text around it.` };
  }
  const start = advance(text, 0, at);
  const end = advance(text, start, wanted.length);
  const nextNewline = text.indexOf("\n", start);
  const isCrlf = text[(nextNewline < 0 ? text.lastIndexOf("\n") : nextNewline) - 1] === "\r";
  const replacement = isCrlf ? withLf(newText).replaceAll("\n", "\r\n") : newText;
  return { ok: true, text: text.slice(0, start) + replacement + text.slice(end), line };
}

function squeeze(line: string): string {
  return line.replace(/\s+/g, " ").trim();
}

function withLf(text: string): string {
  return text.replaceAll("\r\n", "\n");
}

/** The position `steps` characters on, where CRLF counts as one. */
function advance(text: string, from: number, steps: number): number {
  let at = from;
  for (let step = 0; step < steps; step++) at += text[at] === "\r" && text[at + 1] === "\n" ? 2 : 1;
  return at;
}

function lineAt(text: string, position: number): number {
  return text.slice(0, position).split("\n").length;
}

/** Quotes the text closest to `oldText`, so that the model can retry without reading the file. */
function hintFor(text: string, wanted: string): string {
  if (containsMask(wanted)) return `${MASK} stands for a secret that is hidden from you. Match the text beside it.`;
  const wantedLines = wanted.split("\n").map(squeeze);
  if (/^\d+\t/.test(wanted)) return "Leave out the line numbers that read puts before each line.";
  const lines = text.split("\n");
  const positions = new Map(wantedLines.slice(0, 200).map((line, index) => [line, index]));
  const votes = new Map<number, number>();
  lines.forEach((line, index) => {
    const bare = squeeze(line);
    const position = positions.get(bare);
    if (position !== undefined && bare) votes.set(index - position, (votes.get(index - position) ?? 0) + bare.length);
  });
  const [best] = [...votes].sort((a, b) => b[1] - a[1]);
  if (!best) return "Read the file again and copy the text exactly.";
  const first = Math.max(best[0], 0);
  const shown = lines.slice(first, first + Math.min(wantedLines.length, 20));
  const numbered = shown.map((line, index) => `${first + index + 1}\t${head(line, 300)}`);
  return `Whitespace counts. The closest text is:\n${numbered.join("\n")}`;
}
