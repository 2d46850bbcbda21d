import { type Finish, type ModelFailure, NO_USAGE, type ReplyPart, type Usage } from "../format/content.js";
import type { SessionEvent } from "../format/events.js";

type Outcome =
  | { kind: "reply"; parts: ReplyPart[]; finish: Finish; usage: Usage }
  | { kind: "failure"; failure: ModelFailure }
  | { kind: "aborted"; text: string };

const UNFINISHED: Partial<Record<Finish, string>> = {
  length: "The reply was cut off at the model's output limit.",
  filtered: "The provider's content filter stopped the reply.",
};

/** What the log keeps of a request to the model. */
export function eventsOfOutcome(
  outcome: Outcome,
  { model, justWoke, cancelled }: { model: string; justWoke: boolean; cancelled: boolean },
): SessionEvent[] {
  if (outcome.kind === "failure") return [{ type: "model_failed", failure: outcome.failure }];
  if (outcome.kind === "aborted") {
    // The text that streamed before a cancel is stored, since the person has already seen it.
    const parts: ReplyPart[] = [{ type: "text", text: outcome.text }];
    return cancelled && outcome.text.trim() ? [{ type: "reply", model, parts, finish: "other", usage: NO_USAGE }] : [];
  }
  const { parts, finish, usage } = outcome;
  const unfinished = UNFINISHED[finish];
  return [
    ...(justWoke ? [{ type: "woke" } as const] : []),
    { type: "reply", model, parts, finish, usage },
    ...(unfinished ? [{ type: "notice", audience: "both", text: unfinished } as const] : []),
  ];
}
