import { z } from "zod";
import { messageOf } from "../base/errors.js";
import { builtinTool, failure } from "./define.js";
import type { ToolResult } from "./tool.js";

export const grepTool = builtinTool({
  name: "grep",
  description:
    "Find lines by JavaScript regex, under path (default: root), with context lines around each (default 0). Skips ignored files.",
  input: z.strictObject({
    pattern: z.string().min(1).max(5000),
    path: z.string().optional(),
    glob: z.string().max(1000).optional(),
    ignoreCase: z.boolean().optional(),
    context: z.int().min(0).max(200).optional(),
  }),
  afterCrash: "rerun",
  effect: "none",
  uses: ["workspace"],
  subagents: "all",
  display: { kind: "search", quiet: true },
  async run({ pattern, path, glob, ignoreCase, context: around = 0 }, context): Promise<ToolResult> {
    // Models often write other engines' inline flag and Unicode classes.
    const source = pattern.replace(/^\(\?i\)/, "");
    const flags = (ignoreCase || source !== pattern ? "i" : "") + (/\\p\{/i.test(source) ? "u" : "");
    let regex: RegExp;
    try {
      regex = new RegExp(source, flags);
    } catch (error) {
      return failure(`${messageOf(error)}. Put a backslash before a character that is meant literally.`);
    }
    const { findLines } = await import("./files/search.js");
    return { output: await findLines(regex, around, { path: path || ".", glob }, context) };
  },
});
