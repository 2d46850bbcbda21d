import { z } from "zod";
import { builtinTool } from "./define.js";
import type { ToolResult } from "./tool.js";

export const globTool = builtinTool({
  name: "glob",
  description: "Find files by a pattern such as src/**/*.ts, or *.ts at any depth. Skips ignored files.",
  input: z.strictObject({ pattern: z.string().min(1).max(1000), path: z.string().optional() }),
  afterCrash: "rerun",
  effect: "none",
  uses: ["workspace"],
  subagents: "all",
  display: { kind: "search", quiet: true },
  async run({ pattern, path }, context): Promise<ToolResult> {
    const { findFiles } = await import("./files/search.js");
    return { output: await findFiles({ path: path || ".", glob: pattern }, context) };
  },
});
