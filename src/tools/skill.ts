import { z } from "zod";
import { builtinTool } from "./define.js";
import type { ToolResult } from "./tool.js";

export const skillTool = builtinTool({
  name: "skill",
  description: "Load a skill's instructions, or a file of its folder.",
  input: z.strictObject({
    name: z.string().min(1),
    file: z.string().optional(),
    offset: z.int().min(0).optional(),
  }),
  afterCrash: "rerun",
  effect: "none",
  uses: ["workspace", "skills"],
  subagents: "all",
  display: { quiet: true },
  advice: [7, "When a listed skill fits the task, load it with `skill` first."],
  async run(args, context): Promise<ToolResult> {
    const { openSkill } = await import("./briefing/open-skill.js");
    return openSkill(args, context);
  },
});
