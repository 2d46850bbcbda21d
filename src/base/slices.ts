import { StringDecoder } from "node:string_decoder";
import { setImmediate as nextTurn } from "node:timers/promises";
import { head, tail } from "./text.js";

// One output can be tens of megabytes. Work on it goes a slice at a time, and other sessions run in between.

const SLICE = 1 << 18;

/** Each slice also holds the first `overlap` characters of the next. */
export async function* textSlices(text: string, overlap = 0): AsyncIterable<string> {
  for (let start = 0; start < text.length; ) {
    if (start > 0) await nextTurn();
    const rest = text.slice(start);
    const length = rest.length > SLICE ? head(rest, SLICE).length : rest.length;
    yield rest.slice(0, length + overlap);
    start += length;
  }
}

export async function* byteSlices(bytes: Uint8Array): AsyncIterable<Uint8Array> {
  for (let start = 0; start < bytes.length; start += SLICE) {
    if (start > 0) await nextTurn();
    yield bytes.subarray(start, start + SLICE);
  }
}

/** The text of UTF-8 bytes. Each slice begins with the last `overlap` characters of the one before. */
export async function* decodedSlices(
  bytes: Uint8Array | AsyncIterable<Uint8Array>,
  overlap = 0,
): AsyncIterable<string> {
  const decoder = new StringDecoder();
  let text = "";
  for await (const slice of bytes instanceof Uint8Array ? byteSlices(bytes) : bytes) {
    text = tail(text, overlap) + decoder.write(slice);
    yield text;
  }
  const broken = decoder.end();
  if (broken !== "") yield tail(text, overlap) + broken;
}

/** Drops a byte order mark. */
export async function decodeInSlices(bytes: Uint8Array): Promise<string> {
  let text = "";
  for await (const slice of decodedSlices(bytes)) text += text === "" ? slice.replace(/^\uFEFF/, "") : slice;
  return text;
}

export async function encodeInSlices(text: string): Promise<Buffer> {
  let length = 0;
  for await (const slice of textSlices(text)) length += Buffer.byteLength(slice);
  const bytes = Buffer.alloc(length);
  let written = 0;
  for await (const slice of textSlices(text)) written += bytes.write(slice, written);
  return bytes;
}
