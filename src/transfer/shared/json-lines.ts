import { isUtf8 } from "node:buffer";
import { decodeText } from "../../config/text-file.js";
import type { JsonObject } from "../../session/format/content.js";
import { parseObject } from "../transcripts/formats/fields.js";

const [LF, CR] = [0x0a, 0x0d];
const LONGEST_MENDED = 1 << 20;
/** What editors, crashes and lists put between records. */
const PADDING = /[\s\p{Cc},[\]]/u;

export interface Line {
  number: number;
  /** Undefined for a line past the limit. */
  text: string | undefined;
  /** How many bytes came before it. */
  offset: number;
}

function decodeLine(bytes: Buffer): string {
  const text = bytes.toString();
  // A line that was cut mid-character is still UTF-8. One with no valid non-ASCII character is in another encoding.
  if (isUtf8(bytes) || /[^\0-\x7F\uFFFD]/.test(text)) return text;
  return decodeText(bytes);
}

/** Lines that end in LF, CRLF or CR, a chunk's worth at a time. It never holds more than `limit` bytes of one. */
export async function* linesOf(chunks: AsyncIterable<Buffer>, limit: number): AsyncIterable<Line[]> {
  let pieces: Buffer[] = [];
  let [number, offset, length] = [0, 0, 0];
  let afterCr = false;
  const extend = (piece: Buffer): void => {
    length += piece.length;
    if (length > limit) pieces = [];
    else pieces.push(piece);
  };
  const finish = (): Line => {
    const line = { number: ++number, offset, text: length > limit ? undefined : decodeLine(Buffer.concat(pieces)) };
    [pieces, offset, length] = [[], offset + length + 1, 0];
    return line;
  };
  for await (const chunk of chunks) {
    const lines: Line[] = [];
    let [start, lf, cr] = [0, chunk.indexOf(LF), chunk.indexOf(CR)];
    while (lf >= 0 || cr >= 0) {
      const end = cr < 0 || (lf >= 0 && lf < cr) ? lf : cr;
      extend(chunk.subarray(start, end));
      if (afterCr && length === 0 && end === lf) offset++;
      else lines.push(finish());
      [afterCr, start] = [end === cr, end + 1];
      if (afterCr) cr = chunk.indexOf(CR, start);
      else lf = chunk.indexOf(LF, start);
    }
    extend(chunk.subarray(start));
    yield lines;
  }
  if (length > 0) yield [finish()];
}

function isEscaped(text: string, at: number): boolean {
  let start = at;
  while (text[start - 1] === "\\") start--;
  return (at - start) % 2 === 1;
}

/** The whole object at one end of a text, and the text without it. */
function peel(text: string, step: 1 | -1): { record?: JsonObject; rest: string } {
  const [opens, closes] = step === 1 ? "{}" : "}{";
  let from = step === 1 ? 0 : text.length - 1;
  while (PADDING.test(text.charAt(from))) from += step;
  let [depth, quoted] = [0, false];
  for (let at = from; text[from] === opens && at >= 0 && at < text.length; at += step) {
    if (text[at] === '"' && !isEscaped(text, at)) quoted = !quoted;
    else if (!quoted && text[at] === opens) depth++;
    else if (!quoted && text[at] === closes && --depth === 0) {
      const record = parseObject(text.slice(Math.min(from, at), Math.max(from, at) + 1));
      if (record) return { record, rest: step === 1 ? text.slice(at + 1) : text.slice(0, at) };
      break;
    }
  }
  return { rest: step === 1 ? text.slice(from) : text.slice(0, from + 1) };
}

/** What a script that rewrote the file may have left: Python's NaN, or a comma before a closing bracket. */
function mended(text: string): JsonObject | undefined {
  if (text.length > LONGEST_MENDED) return undefined;
  const slips = /"[^"\\]*(?:\\.[^"\\]*)*"?|,(?=\s*[}\]])|NaN|-?Infinity/g;
  return parseObject(text.replace(slips, (found) => (found.startsWith('"') ? found : found === "," ? "" : "null")));
}

/** The records on one line, read from both ends, with undefined for what lies between and can't be read. */
export function recordsIn(text: string): (JsonObject | undefined)[] {
  const whole = parseObject(text);
  if (whole) return [whole];
  const [first, last]: [JsonObject[], JsonObject[]] = [[], []];
  let next = peel(text, 1);
  for (; next.record; next = peel(next.rest, 1)) first.push(next.record);
  if (next.rest === "") return first;
  const repaired = mended(next.rest);
  if (repaired) return [...first, repaired];
  // A cut line can end in an object nested in a record. Only a whole record has both a type and a timestamp.
  for (next = peel(next.rest, -1); next.record?.type && next.record.timestamp; next = peel(next.rest, -1))
    last.push(next.record);
  return [...first, undefined, ...last.reverse()];
}

/** Joins a record that a formatter has spread over lines, which ends at the indent where it began. */
export class LineJoiner {
  #open: { first: Line; closing: string; texts: string[]; length: number } | undefined;

  constructor(private readonly limit: number) {}

  /** The lines that are ready. */
  push(line: Line): Line[] {
    const { text } = line;
    const open = this.#open;
    if (!open) {
      const indent = /^\uFEFF?(\s*)\{\s*$/.exec(text ?? "")?.[1];
      if (indent === undefined) return [line];
      this.#open = { first: line, closing: `${indent}}`, texts: ["{"], length: 0 };
      return [];
    }
    // An unindented record here means that the lone brace was a line cut off by a crash.
    if (text === undefined || text.startsWith("{") || open.length > this.limit)
      return [...this.end(), ...this.push(line)];
    open.texts.push(text);
    open.length += text.length;
    return text.startsWith(open.closing) ? this.end() : [];
  }

  end(): Line[] {
    const open = this.#open;
    this.#open = undefined;
    return open ? [{ ...open.first, text: open.texts.map((text) => text.trim()).join("") }] : [];
  }
}
