import { z } from "zod";
import { PerdureError } from "../../base/errors.js";
import { merged } from "../../base/merged.js";
import { Seq } from "../format/content.js";
import { type Entry, Outgoing, type SessionEvent } from "../format/events.js";
import { Address } from "../format/schedule.js";
import type { Header } from "../format/state.js";
import { firstHeader, foldHeader } from "./header.js";
import { openCall, waitRecords } from "./waits.js";

// What a store works out inside its transaction. Every store calls this, so that they can't disagree.

export const OUTBOX = "outbox";
export const OutboxItem = z.object({ session: z.string(), seq: Seq, at: z.number(), to: Address, message: Outgoing });
export type OutboxItem = z.infer<typeof OutboxItem>;

export function outboxKey(session: string, seq: number): string {
  return `${session}/${String(seq).padStart(12, "0")}`;
}

export const DAILY_COST = "daily-cost";

export function dailyCostKey(owner: string, at: number): string {
  return `${new Date(at).toISOString().slice(0, 10)}/${owner}`;
}

/** One record for each top session in which something waits for the operator. */
export const AWAITS_OPERATOR = "awaits-operator";

export type RecordChange =
  | { op: "put"; kind: string; key: string; value: unknown; session: string }
  | { op: "remove"; kind: string; key: string }
  | { op: "add"; kind: string; key: string; amount: number };

export interface Projection {
  header: Header;
  entries: Entry[];
  records: RecordChange[];
}

/** What makes a repeat of this event recognisable. */
export function keyOf(event: SessionEvent): string | undefined {
  if (event.type === "input" && event.key !== undefined) return `input:${event.key}`;
  return event.type === "answered" ? `answer:${event.id}` : undefined;
}

/** False for an event that something else has overtaken, such as a late second result. */
function stillApplies(header: Header, event: SessionEvent): boolean {
  switch (event.type) {
    case "call_reviewed":
    case "call_deferred":
    case "call_finished":
    case "step_finished":
    case "round_ended":
    case "wait_started":
    case "call_suspended":
      return openCall(header, event.call) !== undefined;
    case "call_started":
    case "step_started":
      return openCall(header, event.call) !== undefined && !header.run?.stopping;
    case "wait_ended":
      return openCall(header, event.call)?.waits?.some(({ name }) => name === event.name) ?? false;
    case "call_resumed":
      return openCall(header, event.call)?.phase === "suspended";
    case "answered":
    case "withdrawn":
      return header.pending.some(({ id }) => id === event.id);
    case "asked":
      return header.run !== null && !header.pending.some(({ id }) => id === event.pending.id);
    case "delivered":
      return header.inbox.some(({ seq }) => seq === event.input);
    case "queue_changed": {
      const { inbox, held = [] } = header;
      const from = { held: inbox, released: held, withdrawn: [...inbox, ...held] }[event.change];
      return from.some(({ seq }) => seq === event.input);
    }
    case "cancel_requested":
      return header.run?.stopping === false || header.exec !== undefined || header.compaction?.requested === true;
    case "run_ended":
      return header.run !== null;
    default:
      return true;
  }
}

/** The event as it is to be stored, or undefined when it is moot. */
function admit(header: Header, event: SessionEvent, maxWaiting: number): SessionEvent | undefined {
  if (event.type !== "input") return stillApplies(header, event) ? event : undefined;
  // An interrupt is how a person gets out of a full inbox, so only other interrupts count against it.
  const ahead =
    event.delivery === "interrupt" ? header.inbox.filter(({ delivery }) => delivery === "interrupt") : header.inbox;
  if (ahead.length >= maxWaiting) {
    const advice = "Send it again when some have run, or raise limits.waitingInputs.";
    throw new PerdureError("limit", `The session is at its limit of ${maxWaiting} waiting inputs. ${advice}`);
  }
  const busy = header.run !== null || header.inbox.length > 0 || header.exec !== undefined;
  return busy ? { ...event, queued: true } : event;
}

export function recordChanges(header: Header, entry: Entry): RecordChange[] {
  const session = header.id;
  switch (entry.type) {
    case "outgoing": {
      const value: OutboxItem = { session, seq: entry.seq, at: entry.at, to: entry.to, message: entry.message };
      return [{ op: "put", kind: OUTBOX, key: outboxKey(session, entry.seq), value, session }];
    }
    case "outgoing_settled":
      return [{ op: "remove", kind: OUTBOX, key: outboxKey(session, entry.outgoing) }];
    case "reply":
    case "spent":
      // A sub-agent's spending is counted once, when it reaches the top session.
      if (header.spawn || entry.usage.cost === 0) return [];
      return [{ op: "add", kind: DAILY_COST, key: dailyCostKey(header.owner, entry.at), amount: entry.usage.cost }];
    default:
      return [];
  }
}

function operatorChanges(before: Header | undefined, after: Header): RecordChange[] {
  const [was, is] = [before, after].map((header) => header?.id === after.id && header.pending.some(({ by }) => by));
  if (was === is || after.spawn) return [];
  const record = { kind: AWAITS_OPERATOR, key: after.id };
  return [is ? { op: "put", ...record, value: true, session: after.id } : { op: "remove", ...record }];
}

/**
 * Places events after `before`, which is undefined for a new log and the parent's header for a fork.
 * Throws `limit` for an input past `maxWaiting`.
 */
export function project(
  before: Header | undefined,
  events: readonly SessionEvent[],
  now: number,
  options: { maxWaiting?: number; verbatim?: boolean } = {},
): Projection {
  let header = before;
  const entries: Entry[] = [];
  const records: RecordChange[] = [];
  for (const given of events) {
    const event = header && !options.verbatim ? admit(header, given, options.maxWaiting ?? Infinity) : given;
    if (!event) continue;
    const entry: Entry = merged(event, { seq: (header?.head ?? 0) + 1, at: event.at ?? now });
    if (header) header = foldHeader(header, entry);
    else if (entry.type === "created") header = firstHeader(entry);
    else break;
    entries.push(entry);
    if (!options.verbatim) records.push(...recordChanges(header, entry));
  }
  if (!header) throw new Error("A log must begin with `created`.");
  return {
    header,
    entries,
    records: [...records, ...waitRecords(before, header, entries), ...operatorChanges(before, header)],
  };
}
