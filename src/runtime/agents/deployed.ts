import { sameJson } from "../../base/json.js";
import { isCustom } from "../../model/models.js";
import type { EventOf } from "../../session/format/events.js";
import type { Header, Spawn } from "../../session/format/state.js";
import { customAmong } from "../resources/run-setup.js";
import type { Uses } from "../services.js";
import { type Agent, agentOf, toolboxOf } from "./agent.js";

// A session's log says which model and tools it has. For a session of an agent, these follow the deployed code.

/** Those of its parent's tools that a sub-agent from `task` gets. */
export function inheritedTools(
  services: Uses<"agents" | "tools" | "settings">,
  parent: Pick<Header, "agent"> & { tools: readonly string[] },
  spawn: Spawn,
): string[] {
  return parent.tools.filter((name) => {
    const { subagents = "forks", uses = [] } = toolboxOf(services, parent).get(name) ?? {};
    if (uses.includes("subagents") && spawn.ancestors.length >= services.settings.limits.subagentDepth) return false;
    return subagents === "all" || (subagents === "forks" && spawn.mode === "fork");
  });
}

/** A model object that the program no longer has, or another agent's stand-in for a model, gives way to the default. */
export function deployedModel(services: Uses<"models" | "defaultModel">, agent: Agent, { model }: Header): string {
  const isGone = model.startsWith("hosted/") || (isCustom(model) && services.models.problem(model) !== undefined);
  return agent.model ?? (isGone ? services.defaultModel : undefined) ?? model;
}

/** What brings the session up to date with its agent. Undefined when it is. */
export function redeployment(
  services: Uses<"agents" | "tools" | "settings" | "models" | "defaultModel">,
  header: Header,
): EventOf<"configured"> | undefined {
  const agent = agentOf(services, header);
  if (!agent) return undefined;
  const { spawn } = header;
  const own = { agent: agent.name, tools: agent.toolNames };
  const tools = spawn && !spawn.named ? inheritedTools(services, own, spawn) : [...own.tools];
  const model = deployedModel(services, agent, header);
  const customTools = customAmong(agent, tools);
  const sameTools = sameJson([tools, customTools], [header.tools, header.customTools ?? []]);
  const changes = {
    ...(model !== header.model && { model }),
    ...(!sameTools && { tools, customTools }),
  };
  return Object.keys(changes).length > 0 ? { type: "configured", ...changes } : undefined;
}
