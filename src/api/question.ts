import type { Pending } from "../session/format/state.js";

export function optionsOf({ args }: Pending): string[] {
  return Array.isArray(args.options) ? args.options.map(String) : [];
}

/** A pending question as Markdown, for a surface whose only answer is the next message. */
export function questionOf(pending: Pending): string {
  return [String(pending.args.question), ...optionsOf(pending).map((option) => `- ${option}`)].join("\n");
}
