import type { Pending } from "../session/format/state.js";

/** A pending question as Markdown, for a surface whose only answer is the next message. */
export function questionOf({ args }: Pending): string {
  const options = Array.isArray(args.options) ? args.options.map((option) => `- ${option}`) : [];
  return [String(args.question), ...options].join("\n");
}
