import { z } from "zod";
import type { Model } from "../../model/model.js";
import { roomOf } from "../../session/context/tokens.js";
import type { ToolSpec } from "../../session/format/content.js";
import type { Briefing, State } from "../../session/format/state.js";
import { modelOf } from "../../session/policy/outage.js";
import { defaultInstructions } from "../../tools/instructions.js";
import type { Tool } from "../../tools/tool.js";
import type { Workspace } from "../../workspace/workspace.js";
import { agentOf, toolboxOf } from "../agents/agent.js";
import { toolsUse, type Uses } from "../services.js";

/** The model and tools of one run. */
export interface RunSetup {
  madeFor: State;
  model: Model;
  tools: ReadonlyMap<string, Tool>;
  specs: readonly ToolSpec[];
  /** What the agent's `context` loaded. */
  agentContext: unknown;
  /** Whether the agent has a `beforeTool`. */
  reviewsCalls: boolean;
}

export function fits({ madeFor }: RunSetup, { header, context }: State): boolean {
  return (
    context.briefing !== null &&
    header.run?.id === madeFor.header.run?.id &&
    header.agent === madeFor.header.agent &&
    modelOf(header) === modelOf(madeFor.header) &&
    header.tools === madeFor.header.tools &&
    header.workspace === madeFor.header.workspace &&
    context.instructions === madeFor.context.instructions &&
    context.callerTools === madeFor.context.callerTools
  );
}

export const MCP_PREFIX = "mcp__";

export function hasTool({ tools, mcp }: Uses<"tools" | "mcp">, name: string): boolean {
  return tools.has(name) || (mcp && name.startsWith(MCP_PREFIX));
}

export function customAmong({ tools }: Uses<"tools">, names: readonly string[]): string[] {
  return names.filter((name) => tools.get(name)?.custom);
}

export function allows(pattern: string, name: string): boolean {
  return pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : pattern === name;
}

/** The session's tools in a fixed order, since they are part of the cached prefix. A caller's tool hides one of ours. */
export function toolsOf(
  services: Uses<"agents" | "tools">,
  { header, context }: State,
  fromMcp: readonly Tool[],
): Map<string, Tool> {
  const patterns = header.tools.filter((name) => name.startsWith(MCP_PREFIX));
  const offered = [
    ...header.tools.flatMap((name) => toolboxOf(services, header).get(name) ?? []),
    ...fromMcp.filter(({ name }) => patterns.some((pattern) => allows(pattern, name))),
  ];
  const visible = offered.filter((tool) => !context.callerTools.some(({ name }) => name === tool.name));
  return new Map(visible.map((tool) => [tool.name, tool]));
}

const specs = new WeakMap<Tool, ToolSpec>();

function specOf(tool: Tool): ToolSpec {
  let spec = specs.get(tool);
  if (!spec) {
    const { $schema: _dialect, ...parameters } = tool.parameters ?? z.toJSONSchema(tool.input, { io: "input" });
    spec = { name: tool.name, description: tool.description, parameters };
    specs.set(tool, spec);
  }
  return spec;
}

export function specsOf({ context }: State, tools: ReadonlyMap<string, Tool>): ToolSpec[] {
  return [...[...tools.values()].map(specOf), ...context.callerTools];
}

const NO_SURROUNDINGS = { environment: "", conventions: "", memory: "", skills: "", warnings: [] };
const SURROUNDINGS_SHARE = 0.7;

/** The front of the context as it should be now. */
export async function briefingOf(
  services: Uses<"agents" | "settings" | "store" | "blobs" | "mask" | "tools">,
  { header, context }: State,
  model: Model,
  workspace: Workspace | undefined,
): Promise<{ briefing: Briefing; warnings: string[] }> {
  const { settings, store, blobs, mask } = services;
  const tools = toolboxOf(services, header);
  const instructions =
    agentOf(services, header)?.instructions ??
    context.instructions ??
    settings.instructions ??
    defaultInstructions(header.tools.map((name) => tools.get(name)));
  const budgetChars = Math.max(roomOf(model), Math.floor(model.window * SURROUNDINGS_SHARE));
  const request = { header, settings, records: store.records, sharedMemory: blobs.shared, workspace, budgetChars };
  const { environment, conventions, memory, skills, warnings } =
    workspace || toolsUse(services, header, "memory")
      ? await (await import("../../tools/briefing/index.js")).loadBriefing(request)
      : NO_SURROUNDINGS;
  // It is compared with the stored briefing, which is masked.
  const briefing = {
    instructions: mask(instructions),
    environment: mask(environment),
    conventions: mask(conventions),
    memory: mask(memory),
    skills: mask(skills),
  };
  return { briefing, warnings };
}
