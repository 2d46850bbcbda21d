import { createHash, randomUUID } from "node:crypto";
import type { SessionEvent } from "./format/events.js";
import type { Header } from "./format/state.js";

// A sub-agent's questions and spending are written to all its ancestors in the same transaction.

/** Events for other sessions, in the same commit. */
export type Also = readonly { session: string; events: readonly SessionEvent[] }[];

/** One call has one child, however often it is tried. */
export function childId(session: string, call: string): string {
  const hex = createHash("sha256").update(`${session}/${call}`).digest("hex");
  return `session-${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}

export function rootOf(header: Header): string {
  return header.spawn?.ancestors[0] ?? header.id;
}

export function parentOf(header: Header): string | undefined {
  return header.spawn?.ancestors.at(-1);
}

export function toAncestors(header: Header, events: readonly SessionEvent[]): Also {
  return events.length === 0 ? [] : (header.spawn?.ancestors ?? []).map((session) => ({ session, events }));
}

/** The answer for every session that shows `asker`'s question, apart from the one where it was given. */
export function toOthersAsking({ id }: Header, asker: Header, answer: SessionEvent): Also {
  return [{ session: asker.id, events: [answer] }, ...toAncestors(asker, [answer])].filter(
    ({ session }) => session !== id,
  );
}

export function awaitedChildren(header: Header): string[] {
  return header.run?.calls.flatMap(({ child }) => child ?? []) ?? [];
}

export function newSessionId(): string {
  return `session-${randomUUID()}`;
}
