import type { Pending } from "./state.js";

/** What an owner is told of an approval that only the operator can settle. The web page shows it too. */
export const WAITS_FOR_STAFF =
  "This is waiting for staff to approve it. Anything you write meanwhile is kept, and answered afterwards.";

/** What a conversation is told of a tool's wait. The names of the tool and the event are for developers. */
export const WAITS_FOR_EVENT =
  "This is still under way. Anything you write meanwhile is kept, and answered afterwards.";

/** Whether the session's owner can settle it. An event and the operator's answer come from elsewhere. */
export function isForOwner({ kind, by }: Pending): boolean {
  return kind !== "event" && by === undefined;
}
