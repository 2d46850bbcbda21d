import { type CallDisplay, displayCall } from "../api/tool-display.js";
import type { JsonObject } from "../session/format/content.js";
import { askTool } from "./ask.js";
import { editTool } from "./edit.js";
import { fetchTool } from "./fetch.js";
import { globTool } from "./glob.js";
import { grepTool } from "./grep.js";
import { jobTool } from "./job.js";
import { memoryTool } from "./memory.js";
import { presentPlanTool } from "./present-plan.js";
import { readTool } from "./read.js";
import { recallTool } from "./recall.js";
import { scheduleTool } from "./schedule.js";
import { sendFileTool } from "./send-file.js";
import { shellTool } from "./shell.js";
import { skillTool } from "./skill.js";
import { taskTool } from "./task.js";
import { todoTool } from "./todo.js";
import type { Capability, Tool } from "./tool.js";
import { writeTool } from "./write.js";

/** Every request carries these definitions, even in an 8,000-token window, so their wording is kept short. */
export const BUILTIN_TOOLS: readonly Tool[] = [
  shellTool,
  readTool,
  writeTool,
  editTool,
  grepTool,
  globTool,
  jobTool,
  todoTool,
  taskTool,
  skillTool,
  memoryTool,
  recallTool,
  askTool,
  scheduleTool,
  fetchTool,
  sendFileTool,
];

export function builtinNamed(name: string): Tool | undefined {
  return [...BUILTIN_TOOLS, presentPlanTool].find((tool) => tool.name === name);
}

export function anyToolUses(names: readonly string[], capability: Capability): boolean {
  return names.some((name) => builtinNamed(name)?.uses?.includes(capability));
}

export function displayOf(name: string, args?: JsonObject): CallDisplay {
  return displayCall(builtinNamed(name)?.display, args);
}
