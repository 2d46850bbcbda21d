import { deflateSync, inflateSync } from "node:zlib";
import { DICTIONARY } from "./dictionary.js";

// A row's body is JSON, or a zlib stream of it. The first byte tells which.

const OPENING_BRACE = 0x7b;
const WORTH_COMPRESSING = 400;
const SMALL_ROW = 6000;
// Most of the cost of compressing a small row is setting up zlib's tables, so those get small tables.
const FOR_SMALL_ROWS = { dictionary: DICTIONARY, windowBits: 13, memLevel: 5, level: 3, chunkSize: 4000 };
const FOR_LARGE_ROWS = { dictionary: DICTIONARY, level: 4 };

export function isCompressed(body: Buffer): boolean {
  return body[0] !== OPENING_BRACE;
}

export function bodyOf(json: string): Buffer {
  const bytes = Buffer.from(json);
  if (bytes.length < WORTH_COMPRESSING) return bytes;
  return deflateSync(bytes, bytes.length < SMALL_ROW ? FOR_SMALL_ROWS : FOR_LARGE_ROWS);
}

export function jsonOf(body: Buffer): string {
  const chunkSize = Math.max(1024, body.length * 4);
  return (isCompressed(body) ? inflateSync(body, { dictionary: DICTIONARY, chunkSize }) : body).toString();
}
