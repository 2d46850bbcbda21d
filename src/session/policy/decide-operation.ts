import type { SessionEvent } from "../format/events.js";
import type { Header, OperationPlan } from "../format/state.js";
import { type Decision, record } from "./decision.js";

/** How to get back the files from before an operation. Empty for a directory that is not the session's. */
export function undoAdvice(plan: OperationPlan | undefined): string {
  return plan?.undo === undefined ? "" : ` Entry ${plan.undo} has the files as they were before it.`;
}

/** Ends an operation that did not finish. */
export function operationStopped({ exec = "", operation }: Header, why: string): SessionEvent {
  const output = why + undoAdvice(operation?.plan);
  return { type: "exec_finished", command: exec, exitCode: null, output, quiet: true };
}

/** A command that the driver finds in the log was cut off, since a live one keeps the driver from deciding. */
export function decideCutOff(header: Header, mostResumptions: number): Decision | undefined {
  const { exec, operation } = header;
  if (exec === undefined) return undefined;
  if (!operation) return { kind: "report_exec", command: exec };
  const { plan, resumptions } = operation;
  if (plan && resumptions < mostResumptions) return { kind: "finish_operation", plan };
  const why = plan
    ? `The process died ${resumptions + 1} times during this, so it was given up and may be half done.`
    : "The process died before this changed any file.";
  return record(operationStopped(header, why));
}
