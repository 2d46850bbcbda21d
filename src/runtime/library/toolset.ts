import { jsonSchemaOf } from "../../api/schema.js";
import type { ToolDefinition } from "../../api/tool-definition.js";
import { PerdureError } from "../../base/errors.js";
import type { Tool } from "../../tools/tool.js";
import { toolFrom } from "./custom-tool.js";
import { isSdkTool, toolFromSdk } from "./sdk-tool.js";

export interface Toolset {
  tools: Map<string, Tool>;
  /** The names of `tools` and the patterns of MCP tools, in the order given. */
  names: string[];
}

type Warn = (message: string) => void;
type Subagent = (definition: unknown) => Promise<Tool>;

async function builtIn(name: string): Promise<readonly (Tool | string)[]> {
  if (name.startsWith("mcp__")) return [name];
  const { BUILTIN_TOOLS, builtinNamed } = await import("../../tools/builtin.js");
  if (name === "*") return BUILTIN_TOOLS;
  const tool = builtinNamed(name);
  if (tool) return [tool];
  const known = BUILTIN_TOOLS.map((each) => each.name).join(", ");
  throw new PerdureError("invalid", `There is no built-in tool named "${name}". They are: ${known}.`);
}

function ownTool(definition: ToolDefinition, warn: Warn): Tool {
  const tool = toolFrom(definition);
  if (!definition.parameters && !jsonSchemaOf(definition.input))
    warn(`The input of ${tool.name} gives no JSON Schema, so the model must guess its arguments. Add \`parameters\`.`);
  return tool;
}

/** A string in the result is a pattern of MCP tools. */
async function expand(given: unknown, warn: Warn, subagent?: Subagent): Promise<readonly (Tool | string)[]> {
  if (typeof given === "string") return builtIn(given);
  const fields = Object(given);
  if (isSdkTool(given)) throw new PerdureError("invalid", "An AI SDK tool has no name. Give it as { name: tool }.");
  const named = Object.entries(fields);
  if (named.length > 0 && named.every(([, tool]) => isSdkTool(tool)))
    return Promise.all(named.map(([name]) => toolFromSdk(name, fields[name], warn)));
  if ("run" in fields || "input" in fields || !("name" in fields)) return [ownTool(given as ToolDefinition, warn)];
  if (subagent) return [await subagent(given)];
  throw new PerdureError("invalid", `The agent ${fields.name} can be a tool only of an agent from defineAgent.`);
}

export async function toolsetOf(given: readonly unknown[] = [], warn: Warn, subagent?: Subagent): Promise<Toolset> {
  if (!Array.isArray(given)) throw new PerdureError("invalid", "The option tools must be an array.");
  const toolset: Toolset = { tools: new Map(), names: [] };
  for (const each of given) {
    for (const tool of await expand(each, warn, subagent)) {
      const name = typeof tool === "string" ? tool : tool.name;
      if (toolset.names.includes(name)) throw new PerdureError("invalid", `Two tools are named ${name}.`);
      toolset.names.push(name);
      if (typeof tool !== "string") toolset.tools.set(name, tool);
    }
  }
  return toolset;
}
