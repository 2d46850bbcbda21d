import { ADMIN, type Header } from "../format/state.js";
import type { CallPlan } from "./decision.js";

/** What a call can change. */
export type Effect =
  /** Nothing. Such calls run side by side. */
  | "none"
  /** Only what the session or its developer is free to change. */
  | "own"
  /** Files or the shell: it needs approval, and a checkpoint follows. */
  | "workspace"
  /** Something that no checkpoint covers: it needs approval. */
  | "outside";

/** Whether a call with this effect runs only if a rule or a person allows it. */
export function isGuarded({ approve }: Header, effect: Effect): boolean {
  return approve === "ask" && (effect === "workspace" || effect === "outside");
}

export function planCall(header: Header, call: { effect: Effect; rerun: boolean; allowedByRule: boolean }): CallPlan {
  const { effect, rerun } = call;
  const changesFiles = effect === "workspace";
  if (changesFiles && header.spawn?.mode === "read")
    return { kind: "invalid", error: "You are a read-only sub-agent, and can't change files." };
  const needsApproval = isGuarded(header, effect) && !call.allowedByRule;
  return { kind: "run", readOnly: effect === "none", rerun, needsApproval, changesFiles };
}

/** Only the admin's sessions may be set above the configured limit. */
export function costLimitOf({ maxCost, owner }: Header, configured: number | undefined): number | undefined {
  const limit = maxCost ?? configured;
  return limit === undefined || owner === ADMIN ? limit : Math.min(limit, configured ?? limit);
}
