import { agentOf } from "../agents/agent.js";
import type { Services } from "../services.js";
import { endRun } from "./end.js";
import { generate } from "./generate.js";
import { prepare } from "./prepare.js";
import type { AgentSteps, SessionView } from "./step.js";

/** How the session's kind of agent performs the model's part of a run. */
export async function agentSteps(services: Services, session: SessionView): Promise<AgentSteps> {
  const { name = "", hosted } = agentOf(services, session.header) ?? {};
  if (hosted) return (await import("../hosted/steps.js")).hostedSteps(services, session, { name, hosted });
  return {
    prepare: () => prepare(services, session),
    generate: () => generate(services, session),
    end: (decision) => endRun(services, session, decision),
  };
}
