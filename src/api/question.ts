import type { Pending } from "../session/format/state.js";

export function optionsOf({ args }: Pending): string[] {
  return Array.isArray(args.options) ? args.options.map(String) : [];
}

/** A pending question as Markdown, for a surface whose only answer is the next message. */
export function questionOf(pending: Pending): string {
  return [String(pending.args.question), ...optionsOf(pending).map((option) => `- ${option}`)].join("\n");
}

/** What a pending item of the kind `event` waits for, as plain text. */
export function waitOf({ tool, args, child }: Pending): string {
  const until =
    typeof args.timeoutAt === "string" ? `, until ${args.timeoutAt.slice(0, 16).replace("T", " ")} UTC` : "";
  return `${child ? "A sub-agent's" : "The"} ${tool} call is waiting for the event "${args.event}"${until}.`;
}

export const KEPT_MEANWHILE = "Messages are kept until then.";
