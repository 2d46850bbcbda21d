import { approvalFields, SANDBOX_MODE_TERMS } from "../api/approval.js";
import { planIn } from "../api/modes.js";
import { KEPT_MEANWHILE, waitOf } from "../api/question.js";
import type { Pending } from "../session/format/state.js";
import { commandLine, indented, shortId } from "./format.js";

/** Every argument in full: a person must see all that they allow. */
export function argumentLines(args: Pending["args"]): string[] {
  return Object.entries(args).map(([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return text.includes("\n") ? `  ${name}:\n${indented(text, "  | ")}` : `  ${name}: ${text}`;
  });
}

/** What is asked, and the commands that settle it. */
export function describePending(session: string, pending: Pending): string {
  const { id, kind, tool, args, child } = pending;
  if (kind === "event")
    return `${waitOf(pending)} ${KEPT_MEANWHILE} To stop waiting:\n  ${commandLine("cancel", session)}`;
  const who = child ? `The sub-agent ${shortId(child)}` : "The agent";
  if (kind === "question") {
    const options = Array.isArray(args.options) ? args.options.map((option) => indented(`- ${option}`)) : [];
    const question = typeof args.question === "string" ? [indented(args.question), ...options] : argumentLines(args);
    return [`${who} asks:`, ...question, "To answer:", `  ${commandLine("answer", session, id)} 'YOUR ANSWER'`].join(
      "\n",
    );
  }
  const plan = planIn(pending);
  if (plan !== undefined && !pending.by)
    return [
      `${who} has a plan:`,
      indented(plan),
      "To accept it:",
      `  ${commandLine("approve", session, id)}`,
      `${pending.preview?.note} To have it changed instead:`,
      `  ${commandLine("deny", session, id)} --reason 'WHAT TO CHANGE'`,
    ].join("\n");
  const fields = argumentLines(approvalFields(pending));
  if (pending.by)
    return [
      `${who} waits for staff to approve ${tool}:`,
      ...fields,
      "The operator sees it with:",
      `  ${commandLine("approvals")}`,
    ].join("\n");
  return [
    `${who} needs approval for ${tool}:`,
    ...fields,
    pending.once ? "To allow it or refuse it:" : "To allow it once, allow it from now on, or refuse it:",
    `  ${commandLine("approve", session, id)}`,
    ...(pending.once ? [] : [`  ${commandLine("approve", session, id, "--always")}`]),
    `  ${commandLine("deny", session, id)}`,
    ...(pending.offersSandbox
      ? [
          "To allow it, and from now on whatever stays in the sandbox in this project:",
          `  ${commandLine("approve", session, id, "--sandbox")}`,
          SANDBOX_MODE_TERMS,
        ]
      : []),
  ].join("\n");
}
