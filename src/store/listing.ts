import { PerdureError } from "../base/errors.js";
import type { Header } from "../session/format/state.js";
import { dueAt } from "../session/policy/status.js";

/** What sessions are filtered and ordered by. */
export interface Columns {
  project: string | null;
  /** The session whose sub-agent this is. */
  spawner: string | null;
  updatedAt: number;
  dueAt: number | null;
  working: boolean;
  scheduled: boolean;
}

export function columnsOf(header: Header): Columns {
  return {
    project: header.project?.id ?? null,
    spawner: header.spawn?.ancestors.at(-1) ?? null,
    updatedAt: header.updatedAt,
    dueAt: dueAt(header),
    working: header.run !== null || header.inbox.length > 0 || header.exec !== undefined || header.tasks.length > 0,
    scheduled: header.schedules.length > 0,
  };
}

/** A place in the list. `log` orders sessions that were updated in the same millisecond. */
export interface Cursor {
  updatedAt: number;
  log: number;
}

export function encodeCursor({ updatedAt, log }: Cursor): string {
  return Buffer.from(`${updatedAt}/${log}`).toString("base64url");
}

export function decodeCursor(cursor: string | undefined): Cursor {
  if (cursor === undefined) return { updatedAt: Number.MAX_VALUE, log: 0 };
  const match = /^(-?\d+(?:\.\d+)?)\/(\d{1,15})$/.exec(Buffer.from(cursor, "base64url").toString());
  if (!match) throw new PerdureError("invalid", "Invalid cursor: pass the `next` of the previous page, unchanged.");
  return { updatedAt: Number(match[1]), log: Number(match[2]) };
}

const ID_PREFIX = "session-";
export const MOST_PREFIX_MATCHES = 5;

/** What the ids that `ref` abbreviates begin with, or undefined when it has nothing of the random part. */
export function idPrefixOf(ref: string): string | undefined {
  const random = ref.startsWith(ID_PREFIX) ? ref.slice(ID_PREFIX.length) : ref;
  return random === "" ? undefined : ID_PREFIX + random;
}
