import type { Header } from "../../session/format/state.js";
import { agentOf } from "../agents/agent.js";
import { deployedModel } from "../agents/deployed.js";
import { boundElsewhere, nodeIsAway } from "../cluster/bound.js";
import { customAmong, hasTool } from "../resources/run-setup.js";
import type { Uses } from "../services.js";

type Needs = Uses<"agents" | "defaultModel" | "peers" | "tools" | "mcp" | "models">;

/** Why this runtime can't run the session. Undefined when it can. */
export function obstacleTo(services: Needs, header: Header): string | undefined {
  const node = boundElsewhere(services, header);
  if (node !== undefined) return nodeIsAway(node);
  const here = customAmong(services, header.tools);
  const { customTools = here } = header;
  const agent = agentOf(services, header);
  if (agent) return services.models.problem(deployedModel(services, agent, header));
  if (header.agent !== undefined)
    return `The session's agent, ${header.agent}, is not in this program. Continue it in one that has it, or pass --agents.`;
  const missing = header.tools.flatMap((name) => {
    if (!hasTool(services, name)) return [name];
    // A tool of the same name is not the same tool.
    if (customTools.includes(name) === here.includes(name)) return [];
    return [customTools.includes(name) ? `a program's own ${name}` : `the built-in ${name}`];
  });
  if (missing.length === 0) return services.models.problem(header.model);
  return `The session needs tools that this program lacks (${missing.join(", ")}). Continue it in one that has them.`;
}

/** The obstacle to tell people of. A session that is bound to another node has none while that node is up. */
export function whyStuck(services: Needs, header: Header): string | undefined {
  const node = boundElsewhere(services, header);
  return node === undefined || services.peers?.seemsAway(node) ? obstacleTo(services, header) : undefined;
}
