import { PerdureError } from "../../base/errors.js";
import type { EventOf, SessionEvent } from "../format/events.js";
import { type Header, LIMIT_QUESTION, type Pending } from "../format/state.js";

// What a person's words mean for a question or an approval that is pending.

const WROTE_INSTEAD = "The user wrote a message instead.";

function declines({ tool }: Pending, answer: string): boolean {
  return tool === LIMIT_QUESTION && /^\s*(n|no|nope|stop|cancel)[\s.!]*$/i.test(answer);
}

export function answerTo(
  pending: Pending,
  given: { answer: string } | { allow: boolean; reason?: string },
): EventOf<"answered"> {
  const { id, kind, tool } = pending;
  if ("answer" in given) {
    if (kind === "approval") throw new PerdureError("invalid", `${id} is an approval: approve or deny it.`);
    return { type: "answered", id, allow: !declines(pending, given.answer), text: given.answer };
  }
  if (given.allow && kind === "question" && tool !== LIMIT_QUESTION)
    throw new PerdureError("invalid", `${id} is a question: answer or deny it.`);
  return { type: "answered", id, allow: given.allow, text: given.reason };
}

/** The reply's other calls were made before the message too, and would each ask again. */
function laterCallsDenied({ run }: Header, pending: Pending): SessionEvent[] {
  if (pending.child || pending.kind !== "approval") return [];
  const output = `It did not run. ${WROTE_INSTEAD}`;
  return (run?.calls ?? [])
    .filter(({ phase }) => phase !== "deferred")
    .map(({ id }) => ({ type: "call_finished", call: id, status: "denied", output }));
}

/** A message answers a question. It denies an approval, and is then delivered like any other. */
export function answerByMessage(
  header: Header,
  pending: Pending,
  message: EventOf<"delivered">,
): [EventOf<"answered">, ...SessionEvent[]] {
  const isQuestion = pending.kind === "question";
  const isAnswer = isQuestion && pending.tool !== LIMIT_QUESTION && !message.attachments?.length;
  const text = isAnswer ? message.text : isQuestion ? "The answer is in the user's next message." : WROTE_INSTEAD;
  const allow = isQuestion && !declines(pending, message.text);
  const consumed = isAnswer || (isQuestion && !allow);
  return [
    { type: "answered", id: pending.id, allow, text },
    ...(consumed ? [{ ...message, answer: true }] : laterCallsDenied(header, pending)),
  ];
}
