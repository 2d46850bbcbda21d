import { deflateSync, inflateSync } from "node:zlib";
import { z } from "zod";
import { PerdureError } from "../base/errors.js";
import type { StoredRecord } from "../base/records.js";
import { describeIssues, parsing } from "../base/validate.js";
import { Entry } from "../session/format/events.js";
import { Header } from "../session/format/state.js";
import { DICTIONARY } from "./dictionary.js";
import { damaged } from "./errors.js";

/** An entry as a row. `body` holds its other fields: JSON, or a zlib stream of it. The first byte tells which. */
export interface EntryRow {
  seq: number;
  at: number;
  type: string;
  body: Buffer;
}

const OPENING_BRACE = 0x7b;
const WORTH_COMPRESSING = 400;
const SMALL_ROW = 6000;
// Most of the cost of compressing a small row is setting up zlib's tables, so those get small tables.
const FOR_SMALL_ROWS = { dictionary: DICTIONARY, windowBits: 13, memLevel: 5, level: 3, chunkSize: 4000 };
const FOR_LARGE_ROWS = { dictionary: DICTIONARY, level: 4 };

const WORTH_COMPILING = 150;
const SCHEMAS = new Map<string, { schema: z.ZodType<Entry>; uses: number }>(
  Entry.options.map((schema) => [schema.shape.type.value, { schema, uses: 0 }]),
);

/** A type that comes often gets a compiled parser. It is several times as fast, but would slow a short process. */
function schemaOf(type: string): z.ZodType<Entry> {
  const known = SCHEMAS.get(type);
  if (known && ++known.uses === WORTH_COMPILING) known.schema = z.compile(known.schema);
  return known?.schema ?? Entry;
}

/** Throws `invalid` rather than store what could not be read back. */
export function encodeEntry(entry: Entry): EntryRow {
  const checked = schemaOf(entry.type).safeParse(entry, parsing());
  if (!checked.success)
    throw new PerdureError("invalid", `Invalid ${entry.type} entry: ${describeIssues(checked.error)}`);
  const { seq, at, type, ...fields } = checked.data;
  const json = Buffer.from(JSON.stringify(fields));
  if (json.length < WORTH_COMPRESSING) return { seq, at, type, body: json };
  return { seq, at, type, body: deflateSync(json, json.length < SMALL_ROW ? FOR_SMALL_ROWS : FOR_LARGE_ROWS) };
}

function decode({ seq, at, type, body }: EntryRow, log: string, validates: boolean): Entry {
  try {
    const chunkSize = Math.max(1024, body.length * 4);
    const json = body[0] === OPENING_BRACE ? body : inflateSync(body, { dictionary: DICTIONARY, chunkSize });
    const entry = Object.assign(JSON.parse(json.toString()), { seq, at, type });
    return validates ? schemaOf(type).parse(entry, parsing()) : entry;
  } catch (error) {
    throw damaged(`Entry ${seq} of ${log}`, error);
  }
}

/** `log` names the session in the error for a damaged row. */
export function decodeEntry(row: EntryRow, log: string): Entry {
  return decode(row, log, true);
}

/** A quicker `decodeEntry`. zlib's checksum shows that a compressed body is the one that `encodeEntry` validated. */
export function loadEntry(row: EntryRow, log: string): Entry {
  return decode(row, log, row.body[0] === OPENING_BRACE || !SCHEMAS.has(row.type) || !Number.isSafeInteger(row.at));
}

export function decodeHeader(json: string, session: string): Header {
  try {
    return Header.parse(JSON.parse(json), parsing());
  } catch (error) {
    throw damaged(`The header of ${session}`, error);
  }
}

export interface RecordRow {
  key: string;
  value: string;
  version: number;
}

export function decodeRecord({ key, value, version }: RecordRow): StoredRecord {
  try {
    return { key, value: JSON.parse(value), version };
  } catch (error) {
    throw damaged(`The record ${key}`, error);
  }
}
