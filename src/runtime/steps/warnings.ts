import type { SessionEvent } from "../../session/format/events.js";
import { notice } from "../../session/policy/decision.js";
import type { Uses } from "../services.js";
import type { SessionView } from "./step.js";

/** One notice for both the model and people, or none if there are no notes. */
export function noticeOfNotes(notes: readonly string[]): SessionEvent[] {
  return notes.length > 0 ? [notice("both", notes.join("\n"))] : [];
}

/** Gives each warning once while the session is awake. */
export function warnOnce(
  services: Uses<"serve" | "warn">,
  { resources }: SessionView,
  texts: readonly string[],
): SessionEvent[] {
  const fresh = [...new Set(texts)].filter((text) => !resources.warned.has(text));
  for (const text of fresh) {
    resources.warned.add(text);
    services.warn(text);
  }
  // A gateway's own warnings go to its log, which the session's owner does not read.
  return services.serve ? fresh.map((text) => notice("people", text)) : [];
}
