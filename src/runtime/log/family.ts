import { createHash } from "node:crypto";
import type { EventOf, SessionEvent } from "../../session/format/events.js";
import type { Header, Pending } from "../../session/format/state.js";
import type { AppendOptions } from "../../store/store.js";
import type { Engine } from "../engine/engine.js";

// A sub-agent's questions and spending are written to all its ancestors in the same transaction.

export type Also = NonNullable<AppendOptions["also"]>;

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

/** The answer for every other session that shows `pending`. */
export async function toOthersAsking(
  engine: Engine,
  header: Header,
  pending: Pending,
  answered: EventOf<"answered">,
): Promise<Also> {
  const asker = (pending.child && (await engine.store.get(pending.child))?.header) || header;
  return [{ session: asker.id, events: [answered] }, ...toAncestors(asker, [answered])].filter(
    ({ session }) => session !== header.id,
  );
}

export function awaitedChildren(header: Header): string[] {
  return header.run?.calls.flatMap(({ child }) => child ?? []) ?? [];
}
