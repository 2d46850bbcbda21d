import { closeSync, existsSync, fstatSync, openSync, readSync } from "node:fs";

// SQLite stops at the first bad page of a tree, and at a bad schema or file header. This reads every page on its own,
// by https://www.sqlite.org/fileformat.html, so that damage costs only the rows on the damaged pages.

export type Value = null | number | bigint | string | Buffer;

export interface RawRow {
  /** Undefined for a row of an index, or of a table without rowids. */
  rowid: bigint | undefined;
  values: Value[];
}

/** The size that the store gives every database. */
const PAGE = 4096;
const [WAL_HEADER, FRAME_HEADER, FILE_HEADER] = [32, 24, 100];
const [INDEX_INTERIOR, INDEX_LEAF, TABLE_LEAF] = [2, 10, 13];
const INTEGER_BYTES = [0, 1, 2, 3, 4, 6, 8];

function readAt(fd: number, position: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  readSync(fd, bytes, 0, length, position);
  return bytes;
}

function varint(bytes: Buffer, start: number): [value: bigint, next: number] {
  let value = 0n;
  for (let at = start; ; at++) {
    const byte = bytes.readUInt8(at);
    if (at === start + 8) return [(value << 8n) | BigInt(byte), at + 1];
    value = (value << 7n) | BigInt(byte & 127);
    if (byte < 128) return [value, at + 1];
  }
}

function decodeValue(type: number, bytes: Buffer): Value {
  if (type >= 12) return type % 2 === 1 ? bytes.toString() : bytes;
  if (type === 0) return null;
  if (type > 7) return type - 8;
  if (type === 7) return bytes.readDoubleBE(0);
  return type === 6 ? bytes.readBigInt64BE(0) : bytes.readIntBE(0, bytes.length);
}

function valuesOf(payload: Buffer): Value[] {
  const [headerLength, first] = varint(payload, 0);
  const values: Value[] = [];
  let body = Number(headerLength);
  for (let at = first; at < headerLength; ) {
    const [serial, next] = varint(payload, at);
    const type = Number(serial);
    const length = type >= 12 ? Math.floor((type - 12) / 2) : type === 7 ? 8 : (INTEGER_BYTES[type] ?? 0);
    values.push(decodeValue(type, payload.subarray(body, body + length)));
    [at, body] = [next, body + length];
  }
  if (body !== payload.length) throw new RangeError("The record does not fill its cell.");
  return values;
}

/** A database's pages as of its last commit. No connection in this process may have the file open. */
export class RawPages {
  readonly #file: number;
  readonly #wal: number | undefined;
  /** Where the WAL holds a newer version of a page. */
  readonly #newer = new Map<number, number>();
  #count: number;

  constructor(path: string) {
    this.#file = openSync(path, "r");
    this.#wal = existsSync(`${path}-wal`) ? openSync(`${path}-wal`, "r") : undefined;
    this.#count = Math.ceil(fstatSync(this.#file).size / PAGE);
    if (this.#wal !== undefined) this.#readWal(this.#wal);
  }

  #readWal(wal: number): void {
    const salt = readAt(wal, 16, 8);
    const { size } = fstatSync(wal);
    const most = this.#count + Math.ceil(size / PAGE);
    const uncommitted: [number, number][] = [];
    for (let at = WAL_HEADER; at + FRAME_HEADER + PAGE <= size; at += FRAME_HEADER + PAGE) {
      const frame = readAt(wal, at, FRAME_HEADER);
      if (!frame.subarray(8, 16).equals(salt)) return;
      uncommitted.push([frame.readUInt32BE(0), at + FRAME_HEADER]);
      if (frame.readUInt32BE(4) === 0) continue;
      for (const [page, position] of uncommitted.splice(0)) this.#newer.set(page, position);
      this.#count = Math.min(frame.readUInt32BE(4), 2 * most);
    }
  }

  #page(number: number): Buffer {
    if (number < 1 || number > this.#count) throw new RangeError("There is no such page.");
    const newer = this.#newer.get(number);
    return newer === undefined || this.#wal === undefined
      ? readAt(this.#file, (number - 1) * PAGE, PAGE)
      : readAt(this.#wal, newer, PAGE);
  }

  /** A long payload goes on in a chain of other pages. */
  #payload(page: Buffer, start: number, length: number, inTable: boolean): Buffer {
    const most = inTable ? PAGE - 35 : Math.floor(((PAGE - 12) * 64) / 255) - 23;
    if (length <= most) return page.subarray(start, start + length);
    if (length > this.#count * PAGE) throw new RangeError("The cell is larger than the file.");
    const least = Math.floor(((PAGE - 12) * 32) / 255) - 23;
    const fitting = least + ((length - least) % (PAGE - 4));
    const local = fitting <= most ? fitting : least;
    const pieces = [page.subarray(start, start + local)];
    for (let [left, next] = [length - local, page.readUInt32BE(start + local)]; left > 0; left -= PAGE - 4) {
      const overflow = this.#page(next);
      pieces.push(overflow.subarray(4));
      next = overflow.readUInt32BE(0);
    }
    return Buffer.concat(pieces, length);
  }

  #cell(page: Buffer, type: number, pointer: number): RawRow | undefined {
    try {
      const [length, next] = varint(page, page.readUInt16BE(pointer) + (type === INDEX_INTERIOR ? 4 : 0));
      const [rowid, start] = type === TABLE_LEAF ? varint(page, next) : [undefined, next];
      return { rowid, values: valuesOf(this.#payload(page, start, Number(length), type === TABLE_LEAF)) };
    } catch (error) {
      if (error instanceof RangeError) return undefined;
      throw error;
    }
  }

  /** Every row that can be read, of any table. The store zeroes what it frees, so deleted rows are not among them. */
  *rows(): Iterable<RawRow> {
    for (let number = 1; number <= this.#count; number++) {
      const page = this.#page(number);
      const header = number === 1 ? FILE_HEADER : 0;
      const type = page.readUInt8(header);
      if (type !== TABLE_LEAF && type !== INDEX_LEAF && type !== INDEX_INTERIOR) continue;
      const pointers = header + (type === INDEX_INTERIOR ? 12 : 8);
      const end = Math.min(PAGE, pointers + 2 * page.readUInt16BE(header + 3));
      for (let pointer = pointers; pointer < end; pointer += 2) {
        const row = this.#cell(page, type, pointer);
        if (row) yield row;
      }
    }
  }

  close(): void {
    closeSync(this.#file);
    if (this.#wal !== undefined) closeSync(this.#wal);
  }
}
