import { z } from "zod";
import { builtinTool, failure } from "./define.js";
import { count } from "./text.js";
import type { Deferral, Previewed, ToolResult } from "./tool.js";

export const taskTool = builtinTool({
  name: "task",
  description:
    "Run a sub-agent that sees only prompt and returns its conclusion. read (default) can't write. " +
    "fork edits a copy, which apply (its id) merges. No timeout by default.",
  input: z.strictObject({
    prompt: z.string().optional(),
    mode: z.enum(["read", "fork"]).optional(),
    timeoutMs: z.int().min(1).optional(),
    apply: z.string().optional(),
  }),
  afterCrash: ({ apply }) => (apply ? "report" : "rerun"),
  effect: ({ apply }) => (apply ? "workspace" : "own"),
  takesMasks: true,
  uses: ["subagents"],
  whilePlanning: ({ apply }) => !apply,
  subagents: "all",
  display: { kind: "think", label: "sub-agent" },
  advice: [4, "Hand broad searches and independent work to `task`, several at once if you can."],
  async preview({ apply = "" }, { subagents }): Promise<Previewed> {
    const { files, patch, truncated } = await subagents.changes(apply);
    const names = files.map(({ status, path }) => `\n${status} ${path}`).join("");
    const cut = truncated ? `\nThe diff is too long to show whole. \`perdure diff ${apply}\` has more.` : "";
    const note = `This merges changes to ${count(files.length, "file")}.${names}${cut}`;
    return { basis: patch + names, preview: { note, diff: patch } };
  },
  async run({ prompt, mode = "read", timeoutMs, apply }, context): Promise<ToolResult | Deferral> {
    if (apply && prompt) return failure("Give either prompt or apply, not both.");
    if (apply) {
      const { files, conflicts } = await context.subagents.apply(apply);
      if (conflicts.length > 0) return failure(`Nothing was changed. These files conflict:\n${conflicts.join("\n")}`);
      if (files.length === 0) return { output: "There was nothing to apply." };
      return { output: `Applied changes to ${count(files.length, "file")}:\n${files.join("\n")}` };
    }
    if (!prompt?.trim()) return failure("Give a prompt that says everything the sub-agent needs to know.");
    const child = await context.subagents.start(prompt, mode);
    return timeoutMs ? { child, deadline: context.now + timeoutMs } : { child };
  },
});
