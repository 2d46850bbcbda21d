import type { Emitted } from "../../api/admin.js";
import { ignoring } from "../../base/errors.js";
import { WAITER, waitersPrefix } from "../../session/fold/waits.js";
import type { SessionEvent } from "../../session/format/events.js";
import { isSuspended, resumption } from "../../session/policy/waits.js";
import { type Emit, endedBy, keepEvent } from "../durable/kept-events.js";
import { checkName, encode } from "../durable/values.js";
import type { Engine } from "../engine/engine.js";
import { listingOf } from "../services.js";

const PAGE = 100;

async function deliver(engine: Engine, session: string, event: string, emitted: Emit): Promise<boolean> {
  for (;;) {
    const { header } = await listingOf(engine, session);
    const events: SessionEvent[] = [];
    const resumed: ReturnType<typeof resumption>[] = [];
    for (const call of header.run?.calls ?? []) {
      const waits = (call.waits ?? []).filter((wait) => wait.event === event);
      const endings = await Promise.all(
        waits.map((wait) => endedBy(engine, { session, call: call.id, wait }, emitted)),
      );
      events.push(...endings.filter((ending) => ending !== undefined));
      if (endings.some(Boolean) && isSuspended(call)) resumed.push(resumption(header, call.id));
    }
    if (events.length === 0) return false;
    events.push(...resumed.flatMap((each) => each.events));
    const also = resumed.flatMap((each) => each.also);
    if ((await engine.log.append(session, events, { also, ifHead: header.head })).kind === "appended") break;
  }
  // A session that is left asleep is due, and the waker takes it up when there is room.
  if (!engine.serve || !engine.scheduler.isFull) engine.scheduler.wake(session);
  return true;
}

/**
 * An emit keeps its value and then looks for waiters. A wait is indexed and then looks for a kept value. So of two that
 * meet, at least one sees the other.
 */
export async function emit(engine: Engine, event: string, value: unknown): Promise<Emitted> {
  checkName(event, "an event", engine.mask);
  // Undefined is how a wait tells of its timeout.
  const json = encode(value, `The value of the event "${event}"`, engine.mask) ?? "null";
  const emitted = await keepEvent(engine, event, json);
  const query = { prefix: waitersPrefix(event), limit: PAGE };
  let delivered = 0;
  for (let after: string | undefined; ; ) {
    const waiters = await engine.store.records.list(WAITER, { ...query, after });
    const reached = await Promise.all(
      waiters.map((each) => deliver(engine, String(each.value), event, emitted).catch(ignoring("not_found"))),
    );
    delivered += reached.filter(Boolean).length;
    if (waiters.length < PAGE) return { delivered };
    after = waiters.at(-1)?.key;
  }
}
