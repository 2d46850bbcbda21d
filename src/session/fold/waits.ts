import { fingerprint } from "../../base/hash.js";
import type { Entry, EntryOf } from "../format/events.js";
import type { Header, OpenCall, Run, Wait } from "../format/state.js";

// The header holds a call's open waits and none of its steps, so it stays small however many there are.

export type DurableEntry = EntryOf<
  "step_finished" | "round_ended" | "wait_started" | "wait_ended" | "call_suspended" | "call_resumed"
>;

function changesOf(waits: Wait[], entry: DurableEntry): Partial<OpenCall> {
  switch (entry.type) {
    case "wait_started":
      return { waits: [...waits.filter(({ name }) => name !== entry.wait.name), entry.wait] };
    case "wait_ended":
      return { waits: waits.filter(({ name }) => name !== entry.name) };
    case "round_ended":
      return { waits: waits.filter(({ name }) => !name.startsWith(`${entry.name}/`)) };
    case "call_suspended":
      return { phase: "suspended", waits: waits.filter(({ name }) => entry.waits.includes(name)) };
    case "call_resumed":
      return { phase: "resumed" };
    case "step_finished":
      return {};
  }
}

/** Each of these is progress, so earlier crashes no longer count against the run. */
export function foldDurable(run: Run, entry: DurableEntry): Run {
  const change = (call: OpenCall): OpenCall => ({ ...call, ...changesOf(call.waits ?? [], entry) });
  return { ...run, recoveries: 0, calls: run.calls.map((call) => (call.id === entry.call ? change(call) : call)) };
}

export function openCall({ run }: Header, id: string): OpenCall | undefined {
  return run?.calls.find((call) => call.id === id);
}

/** The index by which an emit finds its sessions. */
export const WAITER = "event-waiter";
/** An emit that a call has had, and so does not get again. */
export const HEARD = "event-heard";

export function waitersPrefix(event: string): string {
  return `${fingerprint(event)}/`;
}

export function heardKey(session: string, call: string, emit: string): string {
  return `${session}/${call}/${emit}`;
}

function hasWaits(header: Header | undefined): boolean {
  return header?.run?.calls.some(({ waits }) => waits !== undefined) ?? false;
}

function waiterKeys({ id, run }: Header): Set<string> {
  const waits = run?.calls.flatMap((call) => call.waits ?? []) ?? [];
  return new Set(waits.flatMap(({ event }) => (event === undefined ? [] : waitersPrefix(event) + id)));
}

export type WaitRecord =
  | { op: "put"; kind: string; key: string; value: string; session: string }
  | { op: "remove"; kind: string; key: string };

/** What keeps the records of waits in step with a header. `before` may be that of a fork's parent. */
export function waitRecords(before: Header | undefined, after: Header, entries: readonly Entry[]): WaitRecord[] {
  if (!hasWaits(before) && !hasWaits(after) && !entries.some(({ type }) => type === "wait_ended")) return [];
  const session = after.id;
  const [old, now] = [before?.id === session ? waiterKeys(before) : new Set<string>(), waiterKeys(after)];
  const put = (kind: string, key: string): WaitRecord => ({ op: "put", kind, key, value: session, session });
  return [
    ...[...old].filter((key) => !now.has(key)).map((key): WaitRecord => ({ op: "remove", kind: WAITER, key })),
    ...[...now].filter((key) => !old.has(key)).map((key) => put(WAITER, key)),
    ...entries.flatMap((entry) =>
      entry.type === "wait_ended" && entry.emit ? put(HEARD, heardKey(session, entry.call, entry.emit)) : [],
    ),
  ];
}
