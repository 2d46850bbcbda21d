import { ADMIN, type Header, type Pending } from "../format/state.js";
import type { CallPlan } from "./decision.js";

/** What a call can change. */
export type Effect =
  /** Nothing. Such calls run side by side. */
  | "none"
  /** Only what the session or its developer is free to change. */
  | "own"
  /** Files or the shell: it needs approval, and a checkpoint follows. */
  | "workspace"
  /** Files, by a hosted agent that did not wait for leave: there is nothing to approve, and a checkpoint follows. */
  | "unasked"
  /** Something that no checkpoint covers: it needs approval. */
  | "outside"
  /** Anything that the user can: a person must allow this very call, in every mode, and a checkpoint follows. */
  | "host"
  /** It ends plan mode, so a person must allow it. */
  | "mode";

export function changesFiles(effect: Effect): boolean {
  return effect === "workspace" || effect === "unasked" || effect === "host";
}

export interface Reach {
  effect: Effect;
  /** All that it does stays inside a real sandbox. */
  sandboxed?: boolean;
  /** Whatever its effect, it changes nothing that a plan would be about. */
  whilePlanning?: boolean;
  /** The project's settings want a person to allow it, in every mode. */
  alwaysAsks?: boolean;
}

export function isReadOnly({ approve, spawn }: Pick<Header, "approve" | "spawn">): boolean {
  return approve === "plan" || spawn?.mode === "read";
}

/** No mode, rule or hook can stand in for a person. */
export function needsPerson({ effect, alwaysAsks = false }: Reach): boolean {
  return effect === "host" || effect === "mode" || alwaysAsks;
}

/** Whether the call runs only if a rule or a person allows it. */
export function isGuarded({ approve }: Header, call: Reach): boolean {
  const { effect, sandboxed } = call;
  if (needsPerson(call)) return true;
  if (approve === "auto" || (approve === "sandbox" && sandboxed)) return false;
  return effect === "workspace" || effect === "outside";
}

/** What a person may answer besides yes and no. A group's guests would act unasked too, so it is offered no mode. */
export function termsOf({ approve, group }: Header, call: Reach): Pick<Pending, "once" | "offersSandbox"> {
  if (needsPerson(call)) return { once: true };
  return approve === "ask" && call.sandboxed && !group ? { offersSandbox: true } : {};
}

function suitsPlanning({ effect, whilePlanning = false }: Reach): boolean {
  // A call that did not wait for leave has run, and the log must say so.
  return effect === "none" || effect === "unasked" || effect === "mode" || whilePlanning;
}

export function planCall(header: Header, call: Reach & { rerun: boolean; allowedByRule: boolean }): CallPlan {
  const { effect, rerun } = call;
  if (effect === "host" && header.owner !== ADMIN)
    return { kind: "invalid", error: "Nothing ran: only the admin's sessions may run a command outside the sandbox." };
  if (changesFiles(effect) && header.spawn?.mode === "read")
    return { kind: "invalid", error: "You are a read-only sub-agent, and can't change files." };
  if (header.approve === "plan" && !suitsPlanning(call)) {
    const advice = header.spawn ? "Say what should change." : "When you know what to do, call present_plan.";
    return { kind: "invalid", denied: true, error: `Nothing ran: in plan mode nothing may change. ${advice}` };
  }
  const needsApproval = needsPerson(call) || (isGuarded(header, call) && !call.allowedByRule);
  return { kind: "run", readOnly: effect === "none", rerun, needsApproval, changesFiles: changesFiles(effect) };
}

/** Only the admin's sessions may be set above the configured limit. */
export function costLimitOf({ maxCost, owner }: Header, configured: number | undefined): number | undefined {
  const limit = maxCost ?? configured;
  return limit === undefined || owner === ADMIN ? limit : Math.min(limit, configured ?? limit);
}
