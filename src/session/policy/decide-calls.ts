import { fingerprint } from "../../base/hash.js";
import { findCall } from "../format/calls.js";
import type { SessionEvent } from "../format/events.js";
import { isHosted } from "../format/hosted.js";
import type { CallResult, Header, OpenCall, Pending, State } from "../format/state.js";
import { type CallPlan, type Decision, record, type Step } from "./decision.js";
import { takeResult } from "./result.js";

const MOST_AT_ONCE = 16;
const ASK_AGAIN =
  "The tools may have changed while this call waited. If it is still wanted, make it again as they are now. " +
  "Its approval does not carry over.";

/** The same after a restart, and different on every branch. */
export function pendingId(session: string, about: string): string {
  return `p${fingerprint(`${session}/${about}`).slice(0, 10)}`;
}

function finish(call: OpenCall, status: CallResult["status"], output: string): Decision {
  return record({ type: "call_finished", call: call.id, status, output });
}

function ask({ header, context }: State, call: OpenCall, kind: Pending["kind"], { repaired }: CallPlan): Decision {
  const { name = "", args = {} } = findCall(context, call.id) ?? {};
  const by = kind === "approval" && call.verdict === "operator" ? call.verdict : undefined;
  const id = pendingId(header.id, by ? `${call.id}/${by}` : call.id);
  return { kind: "ask", pending: { id, kind, tool: name, args: repaired ?? args, call: call.id, ...(by && { by }) } };
}

function denial(call: OpenCall, plan: CallPlan): string {
  if (call.verdict === "deny") return `This call was refused, so it did not run. ${call.said ?? ""}`.trim();
  const who = call.verdict === "operator" ? "A member of staff" : "The user";
  const what =
    plan.kind === "question" ? "The user declined to answer." : `${who} denied this call, so it did not run.`;
  return call.said ? `${what} Their reason: ${call.said}` : what;
}

/** A verdict outranks the session's setting and its rules. */
function needsApproval({ verdict = "none" }: OpenCall, plan: Extract<CallPlan, { kind: "run" }>): boolean {
  return verdict === "none" ? plan.needsApproval : verdict !== "allow" || plan.needsPerson === true;
}

/** The read-only calls at the front, which run side by side. */
function readsAtFront(calls: readonly OpenCall[], plans: ReadonlyMap<string, CallPlan>): OpenCall[] {
  const end = calls.findIndex((call) => {
    const plan = plans.get(call.id);
    return call.phase !== "new" || plan?.kind !== "run" || !plan.readOnly || needsApproval(call, plan);
  });
  return calls.slice(0, Math.min(end < 0 ? calls.length : end, MOST_AT_ONCE));
}

/** The next step for `call`, the first of `calls`. Calls take effect in the order that the model made them. */
export function decideCall(
  state: State,
  call: OpenCall,
  calls: readonly OpenCall[],
  plans: ReadonlyMap<string, CallPlan>,
  checkpointed: boolean,
): Decision {
  const plan = plans.get(call.id);
  if (!plan) throw new Error(`Call ${call.id} has no plan.`);
  const kind = plan.kind === "run" && plan.changesFiles && !checkpointed ? "checkpoint" : "execute";
  // A step ends only when its calls have results, so a started call here was cut off.
  if (call.phase === "started") {
    return plan.kind === "run" && plan.rerun ? { kind, calls: [call.id] } : { kind: "report_crash", call: call.id };
  }
  if (call.phase === "resumed") {
    if (plan.kind === "run" && plan.rerun) return { kind, calls: [call.id] };
    const why = plan.kind === "invalid" ? plan.error : "The tool may no longer run again.";
    return finish(
      call,
      "interrupted",
      `The call can't go on after its wait. Its earlier steps stay done. On the new try: ${why}`,
    );
  }
  // A tool that asked hears the answer, also a refusal. It was approved before it first ran.
  if (call.progress !== undefined && plan.kind === "run") return { kind, calls: [call.id] };
  if (call.phase === "denied") return finish(call, "denied", denial(call, plan));
  if (plan.kind === "invalid" && plan.denied) return finish(call, "denied", plan.error);
  if (plan.kind === "invalid")
    return finish(call, "error", call.phase === "allowed" && call.basis ? `${plan.error}\n${ASK_AGAIN}` : plan.error);
  if (plan.kind === "result") return takeResult(state, call, plan.output);
  const reads = readsAtFront(calls, plans);
  const next = reads.length > 0 ? reads : [call];
  // Each call is reviewed only when its turn comes, so that the hook sees what earlier calls did.
  const unreviewed = next.filter(({ id, verdict }) => verdict === undefined && plans.get(id)?.needsReview);
  if (unreviewed.length > 0) return { kind: "review", calls: unreviewed.map(({ id }) => id) };
  if (plan.kind === "caller") return record({ type: "call_deferred", call: call.id });
  if (plan.kind === "question") {
    return call.phase === "allowed" ? finish(call, "ok", call.said ?? "") : ask(state, call, "question", plan);
  }
  if (needsApproval(call, plan) && call.phase !== "allowed") return ask(state, call, "approval", plan);
  return { kind, calls: next.map(({ id }) => id) };
}

/** A review with no opinion only marks its call as reviewed, which a start in the same commit does too. */
export function withoutIdleReviews(events: readonly SessionEvent[]): SessionEvent[] {
  const starts = (call: string): boolean =>
    events.some((event) => event.type === "call_started" && event.call === call);
  return events.filter(
    (event) => event.type !== "call_reviewed" || event.verdict.kind !== "none" || !starts(event.call),
  );
}

/** A tool that asked a question has run up to it, and a hosted agent may not have waited for the call's start. */
function mayHaveBegun(header: Header, { phase, progress }: OpenCall): boolean {
  return ["deferred", "started", "suspended", "resumed"].includes(phase) || progress !== undefined || isHosted(header);
}

export function abandonCall(header: Header, call: OpenCall): Step {
  const output = `The run was stopped before this call ${mayHaveBegun(header, call) ? "had a result" : "began"}.`;
  return { kind: "abandon", call, status: "interrupted", output };
}
