import { PerdureError } from "../../base/errors.js";
import { rootOf, toAncestors, toOthersAsking } from "../../session/family.js";
import type { EventOf, SessionEvent } from "../../session/format/events.js";
import type { Header, Pending } from "../../session/format/state.js";
import { answerByMessage, promptFor } from "../../session/policy/answers.js";
import type { DecisionOf } from "../../session/policy/decision.js";
import { entryAt } from "../log/contents.js";
import type { Uses } from "../services.js";
import type { Commit, SessionView } from "./step.js";

// The steps in which a person and a run take turns: a message enters, or the run asks.

export async function deliveryOf(services: Uses<"store">, id: string, input: number): Promise<EventOf<"delivered">> {
  const entry = await entryAt(services, id, input);
  if (entry?.type !== "input")
    throw new PerdureError("damaged", `Entry ${input} of ${id} is missing. Run \`perdure doctor\`.`);
  const { text, source, attachments, replyTo } = entry;
  return { type: "delivered", input, arrivedAt: entry.at, text, source, attachments, replyTo };
}

/** A sub-agent's question also shows on each of its ancestors, where a person can see it. */
export async function ask(
  { store }: Uses<"store">,
  { header }: SessionView,
  pending: Pending,
  kept: { basis?: string; progress?: string } = {},
): Promise<Commit> {
  const root = rootOf(header);
  const shown = header.spawn ? { ...pending, child: header.id } : pending;
  const to = (await store.get(root))?.header.run?.replyTo;
  const prompt: SessionEvent[] = to ? [{ type: "outgoing", to, message: promptFor(shown) }] : [];
  const also = toAncestors(header, [{ type: "asked", pending: shown }]).map(({ session, events }) => ({
    session,
    events: session === root ? [...events, ...prompt] : events,
  }));
  return { events: [{ type: "asked", pending, ...kept }, ...(header.spawn ? [] : prompt)], also };
}

/** The session whose question it is. */
export async function askerOf({ store }: Uses<"store">, header: Header, { child }: Pending): Promise<Header> {
  return (child && (await store.get(child))?.header) || header;
}

export async function settleByMessage(
  services: Uses<"store">,
  { id, header }: SessionView,
  { pending, input }: DecisionOf<"settle">,
): Promise<Commit> {
  const events = answerByMessage(header, pending, await deliveryOf(services, id, input));
  const asker = await askerOf(services, header, pending);
  return { events, also: toOthersAsking(header, asker, events[0]), wake: pending.child ? [pending.child] : [] };
}
