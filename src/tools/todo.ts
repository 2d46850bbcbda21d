import { z } from "zod";
import { Todo } from "../session/format/content.js";
import { builtinTool } from "./define.js";
import type { ToolResult } from "./tool.js";

export const todoTool = builtinTool({
  name: "todo",
  description: "Replace your task list. It survives compaction.",
  input: z.strictObject({ todos: z.array(Todo.extend({ text: z.string().trim().min(1).max(500) })).max(100) }),
  afterCrash: "rerun",
  effect: "own",
  takesMasks: true,
  whilePlanning: () => true,
  subagents: "all",
  display: { kind: "think", roles: { todos: "todos" } },
  advice: [3, "Track work of several steps with `todo`."],
  async run({ todos }): Promise<ToolResult> {
    const done = todos.filter(({ status }) => status === "done").length;
    const output = todos.length > 0 ? `Saved: ${done} of ${todos.length} done.` : "The list is now empty.";
    return { output, events: [{ type: "todos_set", todos }] };
  },
});
