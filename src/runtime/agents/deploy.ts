import { z } from "zod";
import { type AnyAgent, type CheckedAgent, checkAgent } from "../../api/agent-definition.js";
import type { SdkModel } from "../../api/sdk-model.js";
import { PerdureError } from "../../base/errors.js";
import { idOfCustom } from "../../model/models.js";
import { RESULT_TOOL } from "../../session/format/state.js";
import { defaultInstructions } from "../../tools/instructions.js";
import type { Tool } from "../../tools/tool.js";
import { resultTool } from "../library/result-tool.js";
import { type Toolset, toolsetOf } from "../library/toolset.js";
import type { Agent, Agents } from "./agent.js";

interface Given {
  agents: readonly AnyAgent[];
  /** These are deployed, but not offered. */
  internal?: readonly AnyAgent[];
  /** The model of those among `agents` that name none. */
  model: string | undefined;
  /** The runtime's own model objects, whose ids are taken. */
  models: readonly SdkModel[];
  warn(message: string): void;
}

function subagentTool({ name, description, tools }: Agent): Tool<{ prompt: string }> {
  const changesFiles = [...tools.values()].some((tool) => tool.uses?.includes("workspace") && tool.subagents !== "all");
  return {
    name,
    description: description || `Hands a task to the ${name} agent, and returns its conclusion.`,
    input: z.object({ prompt: z.string().trim().min(1).describe("All that the agent needs to know.") }),
    afterCrash: () => "rerun",
    effect: () => "own",
    whilePlanning: () => true,
    run: async ({ prompt }, { subagents }) => ({
      child: await subagents.start(prompt, changesFiles ? "fork" : "read", name),
    }),
  };
}

function instructionsOf({ name, instructions }: CheckedAgent, { names, tools }: Toolset): string | undefined {
  if (typeof instructions !== "function") return instructions;
  const text = instructions(defaultInstructions(names.map((tool) => tools.get(tool))));
  if (typeof text === "string") return text;
  throw new PerdureError("invalid", `Invalid agent ${name}: the function in instructions must return a string.`);
}

/** Turns definitions into agents, and gathers their model objects by id. */
export async function deploy(given: Given): Promise<{ agents: Agents; models: Map<string, SdkModel> }> {
  if (!Array.isArray(given.agents)) throw new PerdureError("invalid", "The option agents must be an array.");
  const all = new Map<string, Agent>();
  const definitions = new Map<string, unknown>();
  const models = new Map(given.models.map((model) => [idOfCustom(model), model]));

  function modelOf({ name, model }: CheckedAgent): string | undefined {
    if (typeof model !== "object") return model;
    // Two agents may each build their own object for one provider's model.
    const plain = idOfCustom(model);
    const id = (models.get(plain) ?? model) === model ? plain : `${plain}@${name}`;
    models.set(id, model);
    return id;
  }

  async function agentFrom(definition: unknown): Promise<Agent> {
    checkAgent(definition);
    const { name, description = "", output } = definition;
    if (definitions.has(name)) {
      const known = definitions.get(name) === definition && all.get(name);
      if (known) return known;
      throw new PerdureError("invalid", `Two agents are named ${name}, or it is among its own tools.`);
    }
    definitions.set(name, definition);
    const model = modelOf(definition) ?? (given.agents.includes(definition) ? given.model : undefined);
    const toolset = await toolsetOf(definition.tools, given.warn, async (sub) => subagentTool(await agentFrom(sub)));
    const { names, tools } = toolset;
    if (tools.has(RESULT_TOOL))
      throw new PerdureError("invalid", `Invalid agent ${name}: the tool name ${RESULT_TOOL} is kept for its output.`);
    const instructions = instructionsOf(definition, toolset);
    if (output) {
      tools.set(RESULT_TOOL, resultTool(name, output, given.warn));
      names.push(RESULT_TOOL);
    }
    const agent: Agent = { name, description, model, instructions, tools, toolNames: names, hooks: definition };
    all.set(name, agent);
    return agent;
  }

  const offered = new Set<Agent>();
  for (const definition of given.agents) offered.add(await agentFrom(definition));
  for (const definition of given.internal ?? []) await agentFrom(definition);
  return { agents: { offered: [...offered], all }, models };
}
