import { z } from "zod";
import { builtinTool, failure } from "./define.js";
import type { ToolResult } from "./tool.js";

export const askTool = builtinTool({
  name: "ask",
  description: "Ask the user and wait for the answer.",
  input: z.strictObject({ question: z.string().min(1), options: z.array(z.string().min(1)).max(10).optional() }),
  afterCrash: "rerun",
  effect: "none",
  asksPerson: true,
  subagents: "none",
  advice: [9, "Use `ask` only for a choice that is the user's to make."],
  async run(): Promise<ToolResult> {
    return failure("Only a person can answer a question.");
  },
});
