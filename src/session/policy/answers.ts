import { PerdureError } from "../../base/errors.js";
import type { EventOf, Outgoing, SessionEvent } from "../format/events.js";
import { isForOwner, WAITS_FOR_STAFF } from "../format/pending.js";
import type { Address } from "../format/schedule.js";
import { type Header, LIMIT_QUESTION, type Pending } from "../format/state.js";
import { notice } from "./decision.js";

// What a person's words mean for a question or an approval that is pending.

const WROTE_INSTEAD = "The user wrote a message instead.";
const IN_NEXT_MESSAGE = "The answer is in the user's next message.";
const NOT_A_YES =
  "The run stopped at its limit, since the answer was not a clear yes. The message is kept. Send another to go on.";
const GO_ON = "y|yes|yeah|yep|ok|okay|sure|go on|go ahead|keep going|carry on|continue|proceed";
const YES = new RegExp(`^(?:please )?(?:${GO_ON})(?: (?:${GO_ON}|please|thanks|thank you)){0,3}$`);

export function isLimitQuestion({ call, tool }: Pending): boolean {
  return call === undefined && tool === LIMIT_QUESTION;
}

function wordsOf(answer: string): string {
  return answer
    .toLowerCase()
    .replace(/[\s.,!]+/g, " ")
    .trim();
}

/** The whole answer must be a yes. "Yes, but only the tests" and "ok?" are not. */
export function isYes(answer: string): boolean {
  return YES.test(wordsOf(answer));
}

function isPlainNo(answer: string): boolean {
  return /^(n|no|nope|stop|cancel)$/.test(wordsOf(answer));
}

/** A sub-agent's limit stops only the sub-agent, and its parent then gets the message. */
function whyStopped({ child }: Pending, to?: Address): SessionEvent[] {
  if (child) return [];
  const told = notice("people", NOT_A_YES);
  return to ? [told, { type: "outgoing", to, message: { kind: "text", text: NOT_A_YES } }] : [told];
}

/** An answer that stops a run at its limit, and says more than no, is kept for the model's next run. */
export function keptAnswer(pending: Pending, answer: string): SessionEvent[] {
  if (!isLimitQuestion(pending) || isYes(answer) || isPlainNo(answer) || wordsOf(answer) === "") return [];
  return [{ type: "said", text: answer, source: { kind: "person" } }, ...whyStopped(pending)];
}

export function answerTo(
  pending: Pending,
  given: { answer: string } | { allow: boolean; reason?: string },
  by: "owner" | "operator" = "owner",
): EventOf<"answered"> {
  const { id, kind } = pending;
  if (kind === "event") throw new PerdureError("invalid", `${id} is a wait for an event: emit it, or cancel the run.`);
  if ((pending.by ?? "owner") !== by)
    throw new PerdureError(
      "forbidden",
      `${id} waits for ${pending.by ? "staff" : "the session's owner"}, and only they can settle it.`,
    );
  if ("answer" in given) {
    if (kind === "approval") throw new PerdureError("invalid", `${id} is an approval: approve or deny it.`);
    return { type: "answered", id, allow: !isLimitQuestion(pending) || isYes(given.answer), text: given.answer };
  }
  if (given.allow && kind === "question" && !isLimitQuestion(pending))
    throw new PerdureError("invalid", `${id} is a question: answer or deny it.`);
  return { type: "answered", id, allow: given.allow, text: given.reason };
}

/** The reply's other calls were made before the message too, and would each ask again. */
function laterCallsDenied({ run }: Header): SessionEvent[] {
  const output = `It did not run. ${WROTE_INSTEAD}`;
  return (run?.calls ?? [])
    .filter(({ phase }) => phase !== "deferred")
    .map(({ id }) => ({ type: "call_finished", call: id, status: "denied", output }));
}

/**
 * A message that stops the run still enters the conversation, as part of that run. Left in the inbox, it would begin
 * a new one, and spend what the person has just refused.
 */
function answerAtLimit(pending: Pending, message: EventOf<"delivered">): [EventOf<"answered">, ...SessionEvent[]] {
  const answered = { type: "answered", id: pending.id, allow: isYes(message.text), text: IN_NEXT_MESSAGE } as const;
  if (answered.allow) return [answered];
  if (isPlainNo(message.text) && !message.attachments?.length) return [answered, { ...message, answer: true }];
  return [answered, message, ...whyStopped(pending, message.replyTo)];
}

/** A message answers a question. It denies an approval, and is then delivered like any other. */
export function answerByMessage(
  header: Header,
  pending: Pending,
  message: EventOf<"delivered">,
): [EventOf<"answered">, ...SessionEvent[]] {
  if (isLimitQuestion(pending)) return answerAtLimit(pending, message);
  const { id, kind, child } = pending;
  const answered = (allow: boolean, text: string): EventOf<"answered"> => ({ type: "answered", id, allow, text });
  const asAnswer = { ...message, answer: true };
  const hasFiles = Boolean(message.attachments?.length);
  if (kind !== "approval")
    return hasFiles ? [answered(true, IN_NEXT_MESSAGE)] : [answered(true, message.text), asAnswer];
  if (!child) return [answered(false, WROTE_INSTEAD), ...laterCallsDenied(header)];
  // A sub-agent gets no messages, so it hears this one as the reason. Its siblings' approvals go on waiting.
  const denied = answered(false, message.text);
  return header.pending.filter(isForOwner).length > 1 && !hasFiles ? [denied, asAnswer] : [denied];
}

/** What a chat is told of something pending. It gets no buttons for what only the operator can settle. */
export function promptFor(pending: Pending): Outgoing {
  return pending.by ? { kind: "text", text: WAITS_FOR_STAFF } : { kind: "pending", pending };
}
