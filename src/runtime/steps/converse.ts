import { PerdureError } from "../../base/errors.js";
import type { EventOf, SessionEvent } from "../../session/format/events.js";
import { LIMIT_QUESTION, type Pending } from "../../session/format/state.js";
import type { DecisionOf } from "../../session/policy/decision.js";
import type { Engine } from "../engine/engine.js";
import type { HeldSession } from "../engine/leased-session.js";
import { entryAt } from "../log/contents.js";
import { rootOf, toAncestors, toOthersAsking } from "../log/family.js";

// The steps in which a person and a run take turns: a message enters, or the run asks.

export async function deliveryOf(engine: Engine, id: string, input: number): Promise<EventOf<"delivered">> {
  const entry = await entryAt(engine, id, input);
  if (entry?.type !== "input")
    throw new PerdureError("damaged", `Entry ${input} of ${id} is missing. Run \`perdure doctor\`.`);
  const { text, source, attachments, replyTo } = entry;
  return { type: "delivered", input, arrivedAt: entry.at, text, source, attachments, replyTo };
}

export async function deliver(held: HeldSession, input: number): Promise<void> {
  await held.append([await deliveryOf(held.engine, held.id, input)]);
}

async function chatPrompt(engine: Engine, session: string, pending: Pending): Promise<SessionEvent[]> {
  const to = (await engine.store.get(session))?.header.run?.replyTo;
  return to ? [{ type: "outgoing", to, message: { kind: "pending", pending } }] : [];
}

/** A sub-agent's question also shows on each of its ancestors, where a person can see it. */
export async function ask(held: HeldSession, pending: Pending): Promise<void> {
  const { engine, header } = held;
  const root = rootOf(header);
  const shown = header.spawn ? { ...pending, child: header.id } : pending;
  const prompt = await chatPrompt(engine, root, shown);
  if (!header.spawn) {
    await held.append([{ type: "asked", pending }, ...prompt]);
    return;
  }
  const also = toAncestors(header, [{ type: "asked", pending: shown }]).map(({ session, events }) => ({
    session,
    events: session === root ? [...events, ...prompt] : events,
  }));
  await held.append([{ type: "asked", pending }], { also });
}

const WROTE_INSTEAD = "The user wrote a message instead.";

/** The reply's other calls were made before the message too, and would each ask again. */
function laterCallsDenied({ header }: HeldSession, pending: Pending): SessionEvent[] {
  if (pending.child || pending.kind !== "approval") return [];
  return (header.run?.calls ?? [])
    .filter(({ phase }) => phase !== "deferred")
    .map(({ id }) => ({
      type: "call_finished",
      call: id,
      status: "denied",
      output: `It did not run. ${WROTE_INSTEAD}`,
    }));
}

/** A person's message answers a question. It denies an approval, and is then delivered like any other. */
export async function settleByMessage(held: HeldSession, { pending, input }: DecisionOf<"settle">): Promise<void> {
  const delivery = await deliveryOf(held.engine, held.id, input);
  const isQuestion = pending.kind === "question";
  const isAnswer = isQuestion && pending.tool !== LIMIT_QUESTION && !delivery.attachments?.length;
  const text = isAnswer ? delivery.text : isQuestion ? "The answer is in the user's next message." : WROTE_INSTEAD;
  const allow = isQuestion && !(pending.tool === LIMIT_QUESTION && meansNo(delivery.text));
  const answered: EventOf<"answered"> = { type: "answered", id: pending.id, allow, text };
  const consumed = isAnswer || (isQuestion && !allow);
  const events = [answered, ...(consumed ? [{ ...delivery, answer: true }] : laterCallsDenied(held, pending))];
  await held.append(events, { also: await toOthersAsking(held.engine, held.header, pending, answered) });
  if (pending.child) held.engine.scheduler.wake(pending.child);
}

export function meansNo(answer: string): boolean {
  return /^\s*(n|no|nope|stop|cancel)[\s.!]*$/i.test(answer);
}
