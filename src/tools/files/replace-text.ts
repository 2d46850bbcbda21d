import { closestText } from "./closest-text.js";

export interface Edit {
  oldText: string;
  newText: string;
  replaceAll?: boolean | undefined;
}

/** A range of a text, what takes its place, and the line where it starts. */
export interface Splice {
  start: number;
  end: number;
  text: string;
  line: number;
}

export type Found = { ok: true; splices: Splice[] } | { ok: false; why: string };

const MOST_LINES_NAMED = 10;

/** Where an edit applies, in order. Either kind of line end matches, and the new lines get the file's own. */
export function splicesOf(text: string, { oldText, newText, replaceAll }: Edit): Found {
  const plain = withLf(text);
  const wanted = withLf(oldText);
  const withCrlf = withLf(newText).replaceAll("\n", "\r\n");
  const lastNewline = text.lastIndexOf("\n");
  const splices: Splice[] = [];
  let [passed, start, line, newline] = [0, 0, 1, -1];
  // Occurrences that overlap make a single edit ambiguous too.
  const stride = replaceAll ? wanted.length : 1;
  for (let at = plain.indexOf(wanted); at >= 0; at = plain.indexOf(wanted, at + stride)) {
    start = advance(text, start, at - passed);
    for (; passed < at; passed++) if (plain[passed] === "\n") line++;
    if (newline < start) newline = lineEndAfter(text, start);
    const isCrlf = text[(newline < text.length ? newline : lastNewline) - 1] === "\r";
    splices.push({ start, end: advance(text, start, wanted.length), text: isCrlf ? withCrlf : newText, line });
    if (!replaceAll && splices.length === 2) {
      const places = `first at lines ${splices[0]?.line} and ${line}`;
      const advice = "Include more of the text around it, or set replaceAll.";
      return { ok: false, why: `oldText occurs more than once, ${places}. ${advice}` };
    }
  }
  if (splices.length > 0) return { ok: true, splices };
  return { ok: false, why: `oldText is not in the file. ${closestText(plain, wanted)}` };
}

export function spliced(text: string, splices: readonly Splice[]): string {
  const pieces = splices.map((splice, at) => text.slice(splices[at - 1]?.end ?? 0, splice.start) + splice.text);
  return pieces.join("") + text.slice(splices.at(-1)?.end ?? 0);
}

/** Such as "line 3" or "lines 3, 8". */
export function linesNamed(lines: readonly number[]): string {
  const distinct = [...new Set(lines)];
  const more = distinct.length > MOST_LINES_NAMED ? ` and ${distinct.length - MOST_LINES_NAMED} more` : "";
  return `line${distinct.length > 1 ? "s" : ""} ${distinct.slice(0, MOST_LINES_NAMED).join(", ")}${more}`;
}

function withLf(text: string): string {
  return text.replaceAll("\r\n", "\n");
}

function lineEndAfter(text: string, from: number): number {
  const at = text.indexOf("\n", from);
  return at < 0 ? text.length : at;
}

/** The position `steps` characters on, where CRLF counts as one. */
function advance(text: string, from: number, steps: number): number {
  let at = from;
  for (let step = 0; step < steps; step++) at += text[at] === "\r" && text[at + 1] === "\n" ? 2 : 1;
  return at;
}
