import type { Approve, Pending } from "../session/format/state.js";

/** Each mode as surfaces describe it, in the order that they offer them. */
export const MODES: Readonly<Record<Approve, string>> = {
  ask: "Changes and commands wait for you",
  sandbox: "Whatever stays in the sandbox runs unasked",
  auto: "Nothing waits, except a command on the host",
  plan: "Nothing changes until you accept a plan",
};

export const PLAN_TOOL = "present_plan";
export const ACCEPT_PLAN = "Accept this plan?";
export const PLAN_ANSWERS = { yes: "Accept", no: "Keep planning" } as const;

/** The Markdown of a plan that waits to be accepted. */
export function planIn({ kind, tool, args }: Pending): string | undefined {
  return kind === "approval" && tool === PLAN_TOOL && typeof args.plan === "string" ? args.plan : undefined;
}
