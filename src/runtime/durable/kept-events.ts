import { randomUUID } from "node:crypto";
import { z } from "zod";
import { HEARD, heardKey } from "../../session/fold/waits.js";
import type { EventOf } from "../../session/format/events.js";
import type { Wait } from "../../session/format/state.js";
import type { Uses } from "../services.js";

// Each event's latest emit, for the waits that begin after it.

const KEPT_MS = 7 * 86_400_000;
export const KEPT = "event";
/** The names of kept events, in the order of their emits. */
const KEPT_BY_TIME = "event-time";
/** More than one, so that emits clear old events faster than they add new ones. */
const SWEPT_BY_EMIT = 4;

const Emit = z.object({ id: z.string(), at: z.number(), json: z.string() });
export type Emit = z.infer<typeof Emit>;

type Needs = Uses<"store" | "now">;

export async function removeOldEvents({ store: { records }, now }: Needs, limit?: number): Promise<void> {
  const isOld = (at: number): boolean => at + KEPT_MS < now();
  for (const { key, value } of await records.list(KEPT_BY_TIME, { limit })) {
    if (!isOld(Number.parseInt(key, 10))) return;
    const kept = await records.get(KEPT, String(value));
    if (kept && isOld(Emit.parse(kept.value).at)) await records.remove(KEPT, kept.key, { ifVersion: kept.version });
    await records.remove(KEPT_BY_TIME, key);
  }
}

export async function keepEvent(services: Needs, event: string, json: string): Promise<Emit> {
  const { records } = services.store;
  const emit = { id: randomUUID(), at: services.now(), json };
  await removeOldEvents(services, SWEPT_BY_EMIT);
  await records.put(KEPT_BY_TIME, `${String(emit.at).padStart(16, "0")}/${emit.id}`, event);
  await records.put(KEPT, event, emit);
  return emit;
}

export async function keptEvent({ store, now }: Needs, event: string): Promise<Emit | undefined> {
  const emit = Emit.safeParse((await store.records.get(KEPT, event))?.value).data;
  return emit && emit.at + KEPT_MS >= now() ? emit : undefined;
}

/** The event that ends a wait with an emit. Undefined when the emit came too late, or the call has had it. */
export async function endedBy(
  { store }: Uses<"store">,
  { session, call, wait }: { session: string; call: string; wait: Wait },
  { id, at, json }: Emit,
): Promise<EventOf<"wait_ended"> | undefined> {
  if (at > (wait.deadline ?? Infinity) || (await store.records.get(HEARD, heardKey(session, call, id))))
    return undefined;
  return { type: "wait_ended", call, name: wait.name, json, emit: id };
}
