import { z } from "zod";
import { PLAN_TOOL } from "../../api/modes.js";
import type { Model } from "../../model/model.js";
import { roomOf } from "../../session/context/tokens.js";
import { callsOf, findCall } from "../../session/format/calls.js";
import type { ToolSpec } from "../../session/format/content.js";
import type { Briefing, Header, State } from "../../session/format/state.js";
import { modelOf } from "../../session/policy/outage.js";
import { isReadOnly } from "../../session/policy/permissions.js";
import { defaultInstructions, PLANNING } from "../../tools/instructions.js";
import { presentPlanTool } from "../../tools/present-plan.js";
import type { ProjectSettings } from "../../tools/project-settings/index.js";
import type { Tool } from "../../tools/tool.js";
import type { Workspace } from "../../workspace/workspace.js";
import { agentOf, toolboxOf } from "../agents/agent.js";
import { toolsUse, type Uses } from "../services.js";

/** The model and tools of one run. */
export interface RunSetup {
  madeFor: State;
  model: Model;
  tools: ReadonlyMap<string, Tool>;
  /** As they are now, since a call can reveal more. */
  readonly specs: readonly ToolSpec[];
  /** What the agent's `context` loaded. */
  agentContext: unknown;
  project: ProjectSettings | undefined;
  /** Whether the agent has a `beforeTool`, or the project a PreToolUse hook. */
  reviewsCalls: boolean;
}

export function fits({ madeFor }: RunSetup, { header, context }: State): boolean {
  return (
    context.briefing !== null &&
    header.run?.id === madeFor.header.run?.id &&
    header.agent === madeFor.header.agent &&
    modelOf(header) === modelOf(madeFor.header) &&
    header.reasoning === madeFor.header.reasoning &&
    (header.approve === "plan") === (madeFor.header.approve === "plan") &&
    context.folders === madeFor.context.folders &&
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

export function mayUseMcp({ tools }: Header, { name }: Tool): boolean {
  return tools.some((pattern) => pattern.startsWith(MCP_PREFIX) && allows(pattern, name));
}

function presentsPlan({ approve, spawn }: Header): boolean {
  return approve === "plan" && !spawn;
}

/** The session's tools in a fixed order, since they are part of the cached prefix. A caller's tool hides one of ours. */
export function toolsOf(
  services: Uses<"agents" | "tools">,
  { header, context }: State,
  fromMcp: readonly Tool[],
  confined: boolean,
): Map<string, Tool> {
  const formOf = (tool: Tool): Tool | [] =>
    tool.readOnlyForm && isReadOnly(header) ? (confined ? tool.readOnlyForm : []) : tool;
  // A plan that waits can still be accepted after the person has switched modes.
  const awaitsPlan = header.run?.calls.some(
    ({ id, phase }) => phase !== "new" && findCall(context, id)?.name === PLAN_TOOL,
  );
  const offered = [
    ...header.tools.flatMap((name) => toolboxOf(services, header).get(name) ?? []).flatMap(formOf),
    ...(presentsPlan(header) || (awaitsPlan && !header.tools.includes(PLAN_TOOL)) ? [presentPlanTool] : []),
    ...fromMcp,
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

/** The `onDemand` tools that the context's calls have used or revealed, in that order. */
function demanded({ context }: State, tools: ReadonlyMap<string, Tool>): Tool[] {
  const calls = context.items.flatMap((item) => (item.kind === "reply" ? callsOf(item.parts) : []));
  const names = new Set(calls.flatMap(({ name, args }) => tools.get(name)?.reveals?.(args) ?? [name]));
  return [...names].flatMap((name) => tools.get(name) ?? []).filter(({ onDemand }) => onDemand);
}

export function specsOf(state: State, tools: ReadonlyMap<string, Tool>): ToolSpec[] {
  const always = [...tools.values()].filter((tool) => !tool.onDemand && (tool.offered?.(state.header) ?? true));
  const more = [...tools.values()].some(({ onDemand }) => onDemand) ? demanded(state, tools) : [];
  return [...always.map(specOf), ...state.context.callerTools, ...more.map(specOf)];
}

const NO_SURROUNDINGS = { environment: "", conventions: "", memory: "", skills: "", warnings: [] };
const SURROUNDINGS_SHARE = 0.7;

/** The front of the context as it should be now. */
export async function briefingOf(
  services: Uses<"agents" | "settings" | "store" | "blobs" | "mask" | "tools">,
  { header, context }: State,
  model: Model,
  workspace: Workspace | undefined,
  fromServers = "",
): Promise<{ briefing: Briefing; warnings: string[] }> {
  const { settings, store, blobs, mask } = services;
  const tools = toolboxOf(services, header);
  const instructions =
    agentOf(services, header)?.instructions ??
    context.instructions ??
    settings.instructions ??
    defaultInstructions(header.tools.map((name) => tools.get(name)));
  const budgetChars = Math.max(roomOf(model), Math.floor(model.window * SURROUNDINGS_SHARE));
  const request = {
    header,
    settings,
    records: store.records,
    sharedMemory: blobs.shared,
    workspace,
    budgetChars,
    folders: context.folders,
  };
  const { environment, conventions, memory, skills, warnings } =
    workspace || toolsUse(services, header, "memory")
      ? await (await import("../../tools/briefing/index.js")).loadBriefing(request)
      : NO_SURROUNDINGS;
  // It is compared with the stored briefing, which is masked.
  const briefing = {
    instructions: mask(presentsPlan(header) ? `${instructions}\n\n${PLANNING}` : instructions),
    environment: mask([environment, fromServers].filter(Boolean).join("\n\n")),
    conventions: mask(conventions),
    memory: mask(memory),
    skills: mask(skills),
  };
  return { briefing, warnings };
}
