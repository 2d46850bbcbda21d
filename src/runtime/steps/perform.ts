import type { Decision } from "../../session/policy/decision.js";
import type { HeldSession } from "../engine/leased-session.js";
import type { Kit } from "../resources/run-setup.js";
import { compact } from "./compact.js";
import { ask, deliver, settleByMessage } from "./converse.js";
import { endRun } from "./end.js";
import { execute } from "./execute.js";
import { fire } from "./fire.js";
import { generate } from "./generate.js";
import { prepare } from "./prepare.js";
import { abandon, reportCrash, reportExec, reportTask } from "./report.js";

function kitOf({ kit }: HeldSession): Kit {
  if (!kit) throw new Error("A step that needs the model or tools was chosen before they were prepared.");
  return kit;
}

export function perform(held: HeldSession, step: Exclude<Decision, { kind: "wait" }>): Promise<unknown> {
  const signal = held.beginStep();
  switch (step.kind) {
    case "record":
      return held.append(step.events);
    case "deliver":
      return deliver(held, step.input);
    case "settle":
      return settleByMessage(held, step);
    case "prepare":
      return prepare(held);
    case "generate":
      return generate(held, kitOf(held), signal);
    case "ask":
      return ask(held, step.pending);
    case "execute":
      return execute(held, kitOf(held), step.calls, signal);
    case "report_crash":
      return reportCrash(held, step.call);
    case "abandon":
      return abandon(held, step);
    case "report_exec":
      return reportExec(held, step.command);
    case "report_task":
      return reportTask(held, step.name);
    case "fire":
      return fire(held, step.schedule);
    case "compact":
      return compact(held, kitOf(held), step, signal);
    case "end":
      return endRun(held, step);
  }
}
