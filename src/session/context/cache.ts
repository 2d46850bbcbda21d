import type { State } from "../format/state.js";

/**
 * Whether the session is likely to pause for more than minutes and then go on, so that a longer cache repays its
 * price. That is so once a person has come back to it. A single run, a sub-agent and a program never pause like that.
 */
export function isConversation({ header, context }: State): boolean {
  const source = context.items.findLast((item) => item.kind === "input")?.source.kind ?? "person";
  return source === "person" && header.last !== null && !header.spawn;
}
