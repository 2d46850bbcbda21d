import { PerdureError } from "../../base/errors.js";
import { ADMIN, type Header } from "../../session/format/state.js";
import { diskFull } from "../../store/errors.js";
import type { Engine } from "../engine/engine.js";

const PROBE_BYTES = 16_384;

export function requireAdmin(owner: string, what: string): void {
  if (owner !== ADMIN) throw new PerdureError("forbidden", `Only the admin may ${what}.`);
}

export function checkTextSize({ settings }: Engine, what: string, text: string): void {
  const limit = settings.limits.messageBytes;
  if (text.length * 3 <= limit || Buffer.byteLength(text) <= limit) return;
  throw new PerdureError("limit", `${what} is over the limit of ${limit} bytes (limits.messageBytes).`);
}

/** Throws `disk_full` unless there is room for input. */
export async function checkRoom({ store, reserve, log, settings }: Engine): Promise<void> {
  if (!reserve.hasRoom()) throw diskFull(settings.home, undefined);
  // Only a write shows that a quota, or the disk of PostgreSQL, has room again.
  if (log.diskWasFull) await store.records.put("probe", "room", " ".repeat(PROBE_BYTES));
  log.diskWasFull = false;
}

/** An owner who reached a named sub-agent directly would get past the hooks of the agent that calls it. */
export function checkNotSubagent({ spawn, agent, owner }: Header): void {
  if (spawn && agent !== undefined) requireAdmin(owner, "instruct a sub-agent, which otherwise hears only its parent");
}

export function isAtWork({ run, inbox, exec, compaction }: Header): boolean {
  return run !== null || inbox.length > 0 || exec !== undefined || compaction?.requested === true;
}

export function checkIsAtRest(header: Header, what: string): void {
  if (isAtWork(header)) throw stillAtWork(what);
}

export function stillAtWork(what: string): PerdureError {
  return new PerdureError("conflict", `Can't ${what} while the session is at work. Wait for it, or cancel the run.`);
}
