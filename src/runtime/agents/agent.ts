import type { CheckedAgent } from "../../api/agent-definition.js";
import type { HostedAgent } from "../../config/settings.js";
import type { Header } from "../../session/format/state.js";
import type { Tool } from "../../tools/tool.js";

/** An agent as it is deployed in this process. */
export interface Agent {
  readonly name: string;
  readonly description: string;
  /** A model's id. Undefined leaves the choice to the session. */
  readonly model: string | undefined;
  readonly instructions: string | undefined;
  readonly tools: ReadonlyMap<string, Tool>;
  /** The names of `tools` in order, and the patterns of MCP tools. */
  readonly toolNames: readonly string[];
  readonly hooks: Pick<CheckedAgent, "context" | "hookTimeoutMs" | "beforeModel" | "beforeTool" | "afterTool">;
  /** The program that takes the model's part, and runs its own calls. */
  readonly hosted?: HostedAgent;
}

export interface Agents {
  /** Those that a session can be made with. The first is the default. */
  readonly offered: readonly Agent[];
  /** Those, their sub-agents and the hosted agents, by name. */
  readonly all: ReadonlyMap<string, Agent>;
}

/** Undefined for a session that records no agent, and so has its own model, tools and instructions. */
export function agentOf({ agents }: { agents: Agents }, { agent }: Pick<Header, "agent">): Agent | undefined {
  return agent === undefined ? undefined : agents.all.get(agent);
}

/** Refuses a change to what an agent decides for itself. */
export function setsItsOwn(name: string, agent: Agent | undefined, what: string): string {
  const advice = agent?.hosted ? `Give its own settings in hostedAgents.${name}.env.` : "Change its code.";
  return `The agent ${name} sets its own ${what}. ${advice}`;
}

/** The tools that the names in a session's header stand for. */
export function toolboxOf(
  services: { agents: Agents; tools: ReadonlyMap<string, Tool> },
  header: Pick<Header, "agent">,
): ReadonlyMap<string, Tool> {
  return agentOf(services, header)?.tools ?? services.tools;
}
