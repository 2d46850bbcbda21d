import { z } from "zod";
import { PerdureError } from "../base/errors.js";
import { describeIssues, parsing } from "../base/validate.js";
import { Entry } from "../session/format/events.js";
import { Header } from "../session/format/state.js";
import { bodyOf, isCompressed, jsonOf } from "./compression.js";
import { damaged } from "./errors.js";

/** An entry as a row. `body` holds its other fields. */
export interface EntryRow {
  seq: number;
  at: number;
  type: string;
  body: Buffer;
}

/** The same before it is compressed. */
export type EntryText = Omit<EntryRow, "body"> & { json: string };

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
export function checkEntry(entry: Entry): EntryText {
  const checked = schemaOf(entry.type).safeParse(entry, parsing());
  if (!checked.success)
    throw new PerdureError("invalid", `Invalid ${entry.type} entry: ${describeIssues(checked.error)}`);
  const { seq, at, type, ...fields } = checked.data;
  return { seq, at, type, json: JSON.stringify(fields) };
}

export function encodeEntry(entry: Entry): EntryRow {
  const { seq, at, type, json } = checkEntry(entry);
  return { seq, at, type, body: bodyOf(json) };
}

function decode({ seq, at, type, body }: EntryRow, log: string, validates: boolean): Entry {
  try {
    const entry = Object.assign(JSON.parse(jsonOf(body)), { seq, at, type });
    return validates ? schemaOf(type).parse(entry, parsing()) : entry;
  } catch (error) {
    throw damaged(`Entry ${seq} of ${log}`, error);
  }
}

/** `log` names the session in the error for a damaged row. */
export function decodeEntry(row: EntryRow, log: string): Entry {
  return decode(row, log, true);
}

/** A quicker `decodeEntry`. zlib's checksum shows that a compressed body is the one that `checkEntry` validated. */
export function loadEntry(row: EntryRow, log: string): Entry {
  return decode(row, log, !isCompressed(row.body) || !SCHEMAS.has(row.type) || !Number.isSafeInteger(row.at));
}

export function decodeHeader(json: string, session: string): Header {
  try {
    return Header.parse(JSON.parse(json), parsing());
  } catch (error) {
    throw damaged(`The header of ${session}`, error);
  }
}
