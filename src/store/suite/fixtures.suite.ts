import { randomUUID } from "node:crypto";
import { expect } from "vitest";
import { NO_USAGE } from "../../session/format/content.js";
import type { EventOf, SessionEvent } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import type { Blobs } from "./blobs.js";
import type { AppendOptions, Store } from "./store.js";

/** Opens one more store on the same data, as another process would. It is closed when the test ends. */
export type Open = (options?: { now?: () => number }) => Promise<Store>;

/** Makes empty storage for the current test. The stores read long outputs from `blobs`. */
export type Backend = () => Promise<{ open: Open; blobs: Blobs }>;

const workspace = { kind: "managed", name: "w" } as const;

export function created(fields: Partial<EventOf<"created">> = {}): EventOf<"created"> {
  const id = `session-${randomUUID()}`;
  const settings = { model: "offline", approve: "auto", project: null } as const;
  return { type: "created", id, owner: "ann", name: null, tools: [], workspace, ...settings, ...fields };
}

export function said(text: string): SessionEvent {
  return { type: "said", text, source: { kind: "person" } };
}

export function input(text: string, key?: string): SessionEvent {
  return { type: "input", text, key, source: { kind: "person" }, delivery: "queue" };
}

export function spent(cost: number): SessionEvent {
  return { type: "spent", usage: { ...NO_USAGE, cost } };
}

export function scheduled(nextAt: number): SessionEvent {
  return { type: "scheduled", schedule: { id: "s", prompt: "p", timing: { kind: "once", at: nextAt }, nextAt } };
}

export const runEnded: SessionEvent = { type: "run_ended", outcome: "completed", inputs: [] };

export async function start(store: Store, fields: Partial<EventOf<"created">> = {}): Promise<string> {
  return (await store.create([created(fields)])).id;
}

export async function add(store: Store, id: string, events: SessionEvent[], options?: AppendOptions): Promise<Header> {
  const result = await store.append(id, events, options);
  if (result.kind !== "appended") return expect.unreachable(`The append was refused as ${result.kind}.`);
  return result.header;
}

export async function fork(store: Store, parent: string, from: Header): Promise<string> {
  const id = `session-${randomUUID()}`;
  await store.create([{ type: "forked", id, parent, name: null, workspace, checkpoint: null }], from);
  return id;
}

export async function texts(store: Store, id: string): Promise<string[]> {
  return (await store.read(id)).flatMap((entry) => (entry.type === "said" || entry.type === "input" ? entry.text : []));
}

export async function claimed(store: Store, id: string): Promise<number> {
  return (await store.claim(id))?.epoch ?? expect.unreachable("Another store holds the session.");
}
