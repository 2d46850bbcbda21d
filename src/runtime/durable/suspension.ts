import { rootOf, toAncestors } from "../../session/family.js";
import { openCall } from "../../session/fold/waits.js";
import { findCall } from "../../session/format/calls.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { Pending, State, Wait } from "../../session/format/state.js";
import { pendingId } from "../../session/policy/decide-calls.js";
import type { Uses } from "../services.js";
import type { Commit, SessionView } from "../steps/step.js";

/**
 * Puts a call to rest until one of its waits ends. Its events show as pending here and on every ancestor, and a chat is
 * told of those that are `fresh`. If a wait has ended meanwhile, nothing is written, and the call runs again.
 */
export async function suspension(
  { store }: Uses<"store">,
  { header, state }: SessionView,
  call: string,
  waits: readonly Wait[],
  fresh: ReadonlySet<string>,
): Promise<Commit> {
  const root = rootOf(header);
  const to = (header.spawn ? (await store.get(root))?.header : header)?.run?.replyTo;
  const tool = findCall(state.context, call)?.name ?? "";

  function shown(child: string | undefined, toChat: boolean): SessionEvent[] {
    return waits.flatMap(({ name, event, deadline }): SessionEvent[] => {
      if (event === undefined) return [];
      const args = { event, ...(deadline !== undefined && { timeoutAt: new Date(deadline).toISOString() }) };
      const pending: Pending = {
        id: pendingId(header.id, `${call}/${name}`),
        kind: "event",
        tool,
        args,
        call,
        ...(child && { child }),
      };
      const asked = { type: "asked", pending } as const;
      const tells = to && toChat && fresh.has(name);
      return tells ? [asked, { type: "outgoing", to, message: { kind: "pending", pending } }] : [asked];
    });
  }

  function holds(now: State): boolean {
    const open = new Set(openCall(now.header, call)?.waits?.map(({ name }) => name));
    return waits.every(({ name }) => open.has(name));
  }

  const suspended: SessionEvent = { type: "call_suspended", call, waits: waits.map(({ name }) => name) };
  return {
    events: (now) => (holds(now) ? [suspended, ...shown(undefined, !header.spawn)] : []),
    also: toAncestors(header, shown(header.id, false)).map(({ session }) => ({
      session,
      events: shown(header.id, session === root),
    })),
  };
}
