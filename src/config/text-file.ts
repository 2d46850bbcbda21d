// Users' files, in whichever encoding an editor saved them. Protocols and Perdure's own files are UTF-8.

import { isUtf8 } from "node:buffer";
import { createRequire } from "node:module";

export interface TextFormat {
  encoding: string;
  bom: boolean;
  /** Nobody named the encoding, and the bytes don't prove it. */
  guessed?: boolean;
}

// The libraries take over 100 ms to load, and plain UTF-8 needs neither.
const require = createRequire(import.meta.url);
const iconv = (): typeof import("iconv-lite") => require("iconv-lite");
const jschardet = (): typeof import("jschardet") => require("jschardet");

/** Given more to choose from, jschardet takes short Windows-1252 files for Cyrillic, Greek or Turkish. */
const ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "windows-1252", "gb18030", "cp932"];

/** An accented letter before a curly quote, in Windows-1252, is by chance one of these in UTF-8. */
const BY_CHANCE = /[\u0250-\u02ff\u0700-\u07ff\ufffd]/g;

/** Whether whole UTF-8 sequences stand beside one broken one, or `times` outnumber several. Other encodings form few. */
function isMostlyUtf8(bytes: Uint8Array, times: number): boolean {
  const beyondAscii = new TextDecoder().decode(bytes).replace(/\p{ASCII}+/gu, "");
  const whole = beyondAscii.replace(BY_CHANCE, "").length;
  const broken = beyondAscii.length - whole;
  return whole >= (broken === 1 ? 1 : times * broken);
}

function detectEncoding(bytes: Uint8Array): string {
  const valid = isUtf8(bytes);
  if (valid && !bytes.includes(0)) return "utf-8";
  const found = jschardet().chardet.detect(bytes, { includeEncodings: ENCODINGS, maxBytes: bytes.length }).encoding;
  // jschardet rules out UTF-8 in a short text for one stray byte.
  if (!valid && !bytes.includes(0) && !found?.startsWith("UTF")) {
    if (isMostlyUtf8(bytes, /^(gb18030|cp932)$/i.test(found ?? "") ? 4 : 1)) return "utf-8";
  }
  // jschardet names no encoding for text with many control characters, and no byte order for marked UTF-16.
  if (found === null) return valid ? "utf-8" : "windows-1252";
  if (found === "UTF-16") return bytes[0] === 0xfe ? "utf-16be" : "utf-16le";
  return found.toLowerCase().replace("-sig", "").replace("16-", "16");
}

export function isEncoding(name: string): boolean {
  // iconv-lite also knows Node's ways to spell bytes, which are no encodings of text.
  return !/^(base64|hex|binary)$/i.test(name) && iconv().encodingExists(name);
}

export function formatOf(bytes: Uint8Array, named?: string): TextFormat {
  const encoding = named?.toLowerCase().replace(/^utf-?8$/, "utf-8") ?? detectEncoding(bytes);
  const bom = /^(efbbbf|fffe|feff)/.test(Buffer.from(bytes.subarray(0, 3)).toString("hex"));
  return { encoding, bom, guessed: named === undefined && !bom && !(encoding === "utf-8" && isUtf8(bytes)) };
}

/** What a reader must be told about text that may not be what its author wrote. It follows the file's name. */
export function doubtAbout(bytes: Uint8Array, { encoding, guessed }: TextFormat = formatOf(bytes)): string | undefined {
  if (encoding === "utf-8")
    return isUtf8(bytes) ? undefined : "has bytes that are not valid UTF-8, which are shown as \uFFFD";
  return guessed ? `is not valid UTF-8, and was read as ${encoding}, which is a guess` : undefined;
}

/** The text without its byte order mark. Line ends stay as they are. */
export function decodeText(bytes: Uint8Array, encoding = detectEncoding(bytes)): string {
  return encoding === "utf-8" ? new TextDecoder().decode(bytes) : iconv().decode(bytes, encoding);
}

/** `decodeText` for a file that is too large to hold. */
export async function* decodeStream(chunks: AsyncIterable<Buffer>, encoding: string): AsyncGenerator<string> {
  const decoder = iconv().getDecoder(encoding as Parameters<ReturnType<typeof iconv>["getDecoder"]>[0]);
  for await (const chunk of chunks) yield decoder.write(chunk);
  yield decoder.end() ?? "";
}

/** Undefined when the encoding has no way to write one of the characters. */
export function encodeText(text: string, { encoding, bom }: TextFormat): Buffer | undefined {
  if (encoding === "utf-8") return Buffer.from(bom ? `\uFEFF${text}` : text);
  const bytes = iconv().encode(text, encoding, { addBOM: bom });
  return decodeText(bytes, encoding) === text ? bytes : undefined;
}

/** Whether the start of a file is something other than text. */
export function isBinary(bytes: Uint8Array): boolean {
  const start = bytes.subarray(0, 8192);
  return start.includes(0) && decodeText(start).includes("\0");
}

/** Turns a stream of UTF-16 into UTF-8, so that a line break is one byte. Any other stream passes unchanged. */
export async function* withoutUtf16(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let decoder: InstanceType<typeof TextDecoder> | false | undefined;
  for await (const chunk of chunks) {
    if (decoder === undefined) {
      const encoding = detectEncoding(chunk);
      decoder = encoding.startsWith("utf-16") && new TextDecoder(encoding);
    }
    yield decoder ? Buffer.from(decoder.decode(chunk, { stream: true })) : chunk;
  }
}
