import { z } from "zod";
import { PerdureError } from "../base/errors.js";
import { builtinTool, failure } from "./define.js";
import { pageOf } from "./files/page.js";
import { MAX_FACT_LENGTH, MEMORY_TOOL, ownerMemory, projectNotes, withFacts } from "./memory-store.js";
import type { ToolResult } from "./tool.js";

export const memoryTool = builtinTool({
  name: MEMORY_TOOL,
  description:
    "Notes kept across sessions, on the user (default) or this project. text is one fact, or words to find with read.",
  input: z.strictObject({
    action: z.enum(["add", "read", "remove"]),
    text: z.string().trim().max(MAX_FACT_LENGTH).optional(),
    scope: z.enum(["user", "project"]).optional(),
    offset: z.int().min(0).optional(),
  }),
  // A repeated add changes nothing, but a repeated remove could match another line.
  afterCrash: ({ action }) => (action === "remove" ? "report" : "rerun"),
  effect({ action, scope }) {
    if (action === "read") return "none";
    return scope === "project" ? "workspace" : "own";
  },
  uses: ["memory"],
  advice: [6, "Save lasting preferences and facts with `memory`, never secrets."],
  async check({ action, text, scope }, context): Promise<void> {
    if (action !== "read" && !text) throw new PerdureError("invalid", `Give the text to ${action}.`);
    if (action === "remove" && text && scope === "project")
      withoutLine(await projectNotes(await context.workspace(), context.records).read(), text);
  },
  async run({ action, text = "", scope, offset = 1 }, context): Promise<ToolResult> {
    const notebook =
      scope === "project"
        ? projectNotes(await context.workspace(), context.records)
        : ownerMemory({ ...context, sharedMemory: context.blobs.shared });
    if (!notebook) return failure("A group has no personal memory. Use the scope project.");
    if (action === "read") {
      const words = text.toLowerCase().split(/\s+/);
      const lines = (await notebook.read()).split(/(?<=\n)/);
      const found = lines.filter((line) => words.every((word) => line.toLowerCase().includes(word))).join("");
      if (text && !found) return { output: "No line has all of those words." };
      return { output: await pageOf([found], { offset, limit: Number.POSITIVE_INFINITY, room: context.room }) };
    }
    if (!text) return failure(`Give the text to ${action}.`);
    if (action === "add") {
      const fact = context.mask(text);
      return { output: (await notebook.update((notes) => withFacts(notes, [fact]))) ? "Saved." : "Already saved." };
    }
    await notebook.update((notes) => withoutLine(notes, text));
    return { output: "Removed." };
  },
});

function withoutLine(notes: string, text: string): string {
  const lines = notes.split(/(?<=\n)/);
  const whole = lines.filter((line) => line.trim().replace(/^[-*] /, "") === text.replace(/^[-*] /, ""));
  const matches = new Set(whole.length > 0 ? whole : lines.filter((line) => line.includes(text)));
  if (matches.size === 1) return lines.filter((line) => !matches.has(line)).join("");
  throw new PerdureError("invalid", `Nothing was removed: ${matches.size} lines have that text. Quote exactly one.`);
}
