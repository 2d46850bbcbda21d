import { codingAgent } from "../../api/agent-definition.js";
import type { AgentView } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { Agent } from "../agents/agent.js";
import type { Engine } from "../engine/engine.js";
import { isListed, refusalOf } from "../hosted/agents.js";

export function listAgents({ agents, builtInAgent, settings }: Engine, owner: string): AgentView[] {
  const mayUse = ({ name, hosted }: Agent): boolean => !hosted || !refusalOf(settings, owner, name);
  const found = [...agents.all.values()].filter(({ name, hosted }) => hosted && isListed(name, hosted, settings));
  const listed = [...agents.offered.filter(mayUse), ...(builtInAgent ? [codingAgent] : []), ...found.filter(mayUse)];
  return [...new Set(listed)].map((agent) => ({
    name: agent.name,
    description: agent.description,
    ...("hosted" in agent && agent.hosted && { hosted: true }),
  }));
}

/** The agent of a new session. Undefined for one that has its own model, tools and instructions. */
export function chosenAgent(engine: Engine, owner: string, given: string | undefined): Agent | undefined {
  const { offered, all } = engine.agents;
  const name = given ?? offered[0]?.name;
  if (name !== undefined && all.get(name)?.hosted) {
    const refusal = refusalOf(engine.settings, owner, name);
    if (refusal) throw new PerdureError("forbidden", refusal);
    return all.get(name);
  }
  const agent = offered.find((each) => each.name === name);
  if (agent || name === undefined || (engine.builtInAgent && name === codingAgent.name)) return agent;
  const known = listAgents(engine, owner).map((each) => each.name);
  throw new PerdureError(
    "invalid",
    `There is no agent named "${oneLine(name, 64)}". The agents are: ${known.join(", ") || "none"}.`,
  );
}
