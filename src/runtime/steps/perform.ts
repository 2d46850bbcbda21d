import { toAncestors } from "../../session/family.js";
import type { Step } from "../../session/policy/decision.js";
import { resumption } from "../../session/policy/waits.js";
import { agentOf } from "../agents/agent.js";
import type { Services } from "../services.js";
import { askApproval } from "./approval.js";
import { compact } from "./compact.js";
import { ask, deliveryOf, settleByMessage } from "./converse.js";
import { endRun } from "./end.js";
import { checkpointBefore, execute } from "./execute.js";
import { finishOperation } from "./finish-operation.js";
import { generate } from "./generate.js";
import { prepare } from "./prepare.js";
import { abandon, reportCrash, reportExec, reportTask } from "./report.js";
import { review } from "./review.js";
import type { AgentSteps, Commit, SessionView } from "./step.js";
import { runStopHooks } from "./stop-hooks.js";

/** How the session's kind of agent performs the model's part of a run. */
async function agentSteps(services: Services, session: SessionView): Promise<AgentSteps> {
  const { name = "", hosted } = agentOf(services, session.header) ?? {};
  if (hosted) return (await import("../hosted/steps.js")).hostedSteps(services, session, { name, hosted });
  return {
    prepare: () => prepare(services, session),
    generate: () => generate(services, session),
    end: (decision) => endRun(services, session, decision),
  };
}

export async function perform(services: Services, session: SessionView, step: Step): Promise<Commit> {
  switch (step.kind) {
    case "record":
      return { events: step.events, also: toAncestors(session.header, step.forAncestors ?? []) };
    case "deliver":
      return { events: [await deliveryOf(services, session.id, step.input)] };
    case "settle":
      return settleByMessage(services, session, step);
    case "prepare":
      return (await agentSteps(services, session)).prepare();
    case "generate":
      return (await agentSteps(services, session)).generate();
    case "review":
      return review(services, session, step.calls);
    case "stop_hooks":
      return runStopHooks(services, session);
    case "ask":
      return (step.pending.kind === "approval" ? askApproval : ask)(services, session, step.pending);
    case "checkpoint":
      return checkpointBefore(services, session, step.calls);
    case "execute":
      return execute(services, session, step.calls);
    case "resume":
      return resumption(session.header, step.call);
    case "report_crash":
      return reportCrash(services, session, step.call);
    case "abandon":
      return abandon(services, session, step);
    case "report_exec":
      return reportExec(services, session, step.command);
    case "finish_operation":
      return finishOperation(services, session, step.plan);
    case "report_task":
      return reportTask(services, session, step.name);
    case "fire": {
      const { firing } = await import("../../session/policy/timing.js");
      return { events: ({ header }) => firing(header, step.schedule, services.now()) };
    }
    case "compact":
      return compact(services, session, step);
    case "end":
      return (await agentSteps(services, session)).end(step);
  }
}
