import type { FileHandle } from "node:fs/promises";
import { z } from "zod";
import { decodeText, encodeText, formatOf, isEncoding, type TextFormat } from "../../config/text-file.js";
import { type Splice, spliced } from "./replace-text.js";

export const Encoding = z
  .string()
  .refine((name) => name === "" || isEncoding(name), "is no known encoding. Some are utf-8, gbk, shift_jis and cp1252")
  .optional();

export type Encoded = { ok: true; bytes: Buffer } | { ok: false; why: string };

const SAMPLE_BYTES = 1 << 20;
/** The bytes that one edit may go through, where each of its places takes a pass over the file. */
const MAX_WORK = 5e7;
const UNREADABLE = "\uFFFD";

/** The start of a file, by which to tell its format. It ends with a line, so that no UTF-8 character is cut in two. */
export async function sampleOf(file: FileHandle): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(SAMPLE_BYTES), 0, SAMPLE_BYTES, 0);
  if (bytesRead < SAMPLE_BYTES || buffer.includes(0)) return buffer.subarray(0, bytesRead);
  return buffer.subarray(0, buffer.findLastIndex((byte) => byte < 0x80) + 1);
}

function isAscii(text: string): boolean {
  return !/\P{ASCII}/u.test(text);
}

/** Where the character at `index` of the file's text begins in its bytes. */
function offsetOf(bytes: Buffer, text: string, index: number, format: TextFormat): number {
  const before = encodeText(text.slice(0, index), format);
  if (before?.equals(bytes.subarray(0, before.length))) return before.length;
  // Bytes that the encoding lacks don't come back from text, so the place is found by decoding alone.
  let [low, high] = [0, bytes.length];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (decodeText(bytes.subarray(0, middle), format.encoding).length <= index) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** The range of `before` that differs from `after`, in whole characters, and what takes its place. */
function difference(before: string, after: string): { start: number; end: number; added: string } {
  const shortest = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shortest && before[head] === after[head]) head++;
  if (/[\uD800-\uDBFF]/.test(before[head - 1] ?? "")) head--;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  if (/[\uDC00-\uDFFF]/.test(before[before.length - tail] ?? "")) tail--;
  return { start: head, end: before.length - tail, added: after.slice(head, after.length - tail) };
}

/** Why text that is not ASCII might be stored in another encoding than the rest of the file. */
function riskOfMixing(bytes: Buffer, text: string, { encoding, guessed }: TextFormat): string | undefined {
  if (guessed) return `its encoding (${encoding}) is a guess, so new text that isn't ASCII needs encoding to name it.`;
  const found = formatOf(bytes);
  if (found.encoding === encoding) return undefined;
  const unreadable = text.split(UNREADABLE).length - 1;
  const readable = text.replace(/[\p{ASCII}\uFFFD]+/gu, "").length;
  // A few unreadable characters are stray bytes. If most are, the name is wrong.
  const isWrong = found.guessed ? unreadable > readable + 1 : text !== decodeText(bytes, found.encoding);
  return isWrong
    ? `it ${found.guessed ? "seems to be" : "is"} saved as ${found.encoding}, not ${encoding}.`
    : undefined;
}

function cannotHold({ encoding }: TextFormat): Encoded {
  return { ok: false, why: `it is saved as ${encoding}, which can't hold every character of the new text.` };
}

const LOSES_BYTES = `${UNREADABLE} stands for bytes that could not be read, and would replace them. Edit the text beside it.`;

/** Only a Unicode file that is whole can hold the replacement character as itself. */
function losesBytes(old: Buffer, format: TextFormat, text: string): boolean {
  if (!text.includes(UNREADABLE)) return false;
  return !format.encoding.startsWith("utf") || !encodeText(decodeText(old, format.encoding), format)?.equals(old);
}

/** `bytes` changed to read as `after`. Every byte outside the part that differs stays as it was. */
export function withChange(bytes: Buffer, format: TextFormat, after: string): Encoded {
  const before = decodeText(bytes, format.encoding);
  const { start, end, added } = difference(before, after);
  const risk = isAscii(added) ? undefined : riskOfMixing(bytes, before, format);
  if (risk) return { ok: false, why: risk };
  if (losesBytes(bytes, format, added)) return { ok: false, why: LOSES_BYTES };
  const middle = encodeText(added, { ...format, bom: false });
  if (!middle) return cannotHold(format);
  const [from, to] = [offsetOf(bytes, before, start, format), offsetOf(bytes, before, end, format)];
  const changed = Buffer.concat([bytes.subarray(0, from), middle, bytes.subarray(to)]);
  if (decodeText(changed, format.encoding) === after.toWellFormed()) return { ok: true, bytes: changed };
  return { ok: false, why: `it holds bytes that are not ${format.encoding} text, which an edit would damage.` };
}

/** `bytes` with the splices of their text made. The bytes between two splices stay as they were too. */
export function withSplices(bytes: Buffer, format: TextFormat, splices: readonly Splice[]): Encoded {
  let text = decodeText(bytes, format.encoding);
  const isLossless = !format.guessed && encodeText(text, format)?.equals(bytes);
  if (isLossless) return withChange(bytes, format, spliced(text, splices));
  if (splices.length * bytes.length > MAX_WORK)
    return { ok: false, why: `it has too many matches for a file that may not be ${format.encoding} throughout.` };
  let changed: Encoded = { ok: true, bytes };
  for (const splice of splices.toReversed()) {
    text = spliced(text, [splice]);
    if (changed.ok) changed = withChange(changed.bytes, format, text);
  }
  return changed;
}

/** A whole new text, saved as the old one was: its encoding, byte order mark and usual line end. */
export function savedLike(old: Buffer, format: TextFormat, content: string): Encoded {
  const before = decodeText(old, format.encoding);
  if (losesBytes(old, format, content)) return { ok: false, why: LOSES_BYTES };
  const isCrlf = 2 * (before.split("\r\n").length - 1) > before.split("\n").length - 1;
  const text = isCrlf ? content.replace(/\r?\n/g, "\r\n") : content;
  const bytes = encodeText(format.bom ? text.replace(/^\uFEFF/, "") : text, format);
  return bytes ? { ok: true, bytes } : cannotHold(format);
}
