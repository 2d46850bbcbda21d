import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { codingAgent } from "../../api/agent-definition.js";
import { PRESETS } from "../../config/hosted-agents.js";
import type { HostedAgent, Settings } from "../../config/settings.js";
import type { Model, Models } from "../../model/model.js";
import { hostedModel } from "../../session/format/hosted.js";
import { ADMIN } from "../../session/format/state.js";
import type { Agent, Agents } from "../agents/agent.js";
import { HOSTED_TOOLS } from "./tools.js";

/** Where the command is on this PATH, if it is installed. */
export function locateCommand({ command }: HostedAgent, path = ""): string | undefined {
  const folders = command.includes("/") ? [""] : path.split(delimiter).filter(Boolean);
  return folders
    .map((folder) => resolve(folder, command))
    .find((file) => {
      try {
        accessSync(file, constants.X_OK);
        return statSync(file).isFile();
      } catch {
        return false;
      }
    });
}

/** A preset that is neither installed nor configured can be chosen, and then says how to install it. */
export function isListed(name: string, hosted: HostedAgent, { env }: Pick<Settings, "env">): boolean {
  return hosted !== PRESETS[name] || locateCommand(hosted, env.PATH) !== undefined;
}

/** Why this owner may not use a hosted agent. Undefined when they may. A group's guests could read its key too. */
export function refusalOf(settings: Settings, owner: string, name: string, group = false): string | undefined {
  if ((owner === ADMIN && !group) || settings.ownerHostedAgents.includes(name)) return undefined;
  return `Only the admin may use the hosted agent ${name}${group ? ", and in no group" : ""}, unless PERDURE_OWNER_HOSTED_AGENTS names it.`;
}

/** Adds the hosted agents. An agent that the program defines keeps its name. */
export function withHostedAgents(agents: Agents, settings: Settings, first?: string): Agents {
  const hosted = Object.entries(settings.hostedAgents)
    .filter(([name]) => name !== codingAgent.name)
    .map(([name, hosted]): [string, Agent] => [
      name,
      {
        name,
        description: `${hosted.title ?? name}, hosted in the session's sandbox`,
        model: hostedModel(name),
        instructions: undefined,
        tools: HOSTED_TOOLS,
        toolNames: [...HOSTED_TOOLS.keys()],
        hooks: {},
        hosted,
      },
    ]);
  const offered = [...hosted.flatMap(([name, agent]) => (name === first ? agent : [])), ...agents.offered];
  return { offered, all: new Map([...hosted, ...agents.all]) };
}

/** The agent keeps its own context within its own window, so this one never fills. */
function placeholder(id: string): Model {
  const message = `${id} stands for a hosted agent, and is no model. Start a session with --agent.`;
  return {
    id,
    window: 1e12,
    maxOutput: 0,
    priced: true,
    accepts: () => true,
    generate: async () => ({ kind: "failure", failure: { kind: "rejected", message } }),
  };
}

/** Adds the ids that hosted agents' sessions record as their model. */
export function withHostedModels(models: Models, { all }: Agents): Models {
  const ids = new Set([...all.values()].flatMap(({ hosted, model }) => (hosted ? [model] : [])));
  return {
    ...models,
    problem: (id) => (ids.has(id) ? undefined : models.problem(id)),
    get: async (id, reasoning) => (ids.has(id) ? placeholder(id) : models.get(id, reasoning)),
  };
}
