import { z } from "zod";
import { head, oneLine } from "../base/text.js";
import { builtinTool, failure } from "./define.js";
import { linesThatFit, pageSize } from "./text.js";
import type { ToolContext, ToolResult } from "./tool.js";

const MAX_HITS = 20;

export const recallTool = builtinTool({
  name: "recall",
  description:
    "Search this session's whole history, compacted parts too, by query. Or read an entry or long output by seq.",
  input: z.strictObject({
    query: z.string().optional(),
    seq: z.int().min(0).optional(),
    offset: z.int().min(0).optional(),
  }),
  afterCrash: "rerun",
  effect: "none",
  subagents: "all",
  display: { kind: "search", quiet: true },
  advice: [5, "Old turns get summarised. Get an exact detail back with `recall` instead of guessing."],
  async run({ query = "", seq, offset }, context): Promise<ToolResult> {
    if (seq) return readEntry(seq, offset, query, context);
    if (!query.trim()) return failure("Give a query to search for, or the seq of an entry to read.");
    const hits = await context.history.search(query, MAX_HITS);
    if (hits.length === 0) return { output: "Nothing in the history matches. Try fewer or other words." };
    const size = pageSize(context.room);
    const lines = hits.map((hit) => oneLine(`seq ${hit.seq}: ${hit.snippet}`, Math.min(size, 400)));
    return {
      output: [
        ...linesThatFit(lines, size),
        '[Read one with recall {"seq":N}. Add the query to start at the match.]',
      ].join("\n"),
    };
  },
});

async function readEntry(
  seq: number,
  offset: number | undefined,
  query: string,
  context: ToolContext,
): Promise<ToolResult> {
  const text = await context.history.read(seq);
  if (text === undefined) return failure(`There is no entry with text at seq ${seq}. Search with a query to find one.`);
  const size = pageSize(context.room);
  const start = offset ?? (query && text.length > size ? Math.max(text.indexOf(query) - (size >> 2), 0) : 0);
  if (start > 0 && start >= text.length) return failure(`Entry ${seq} has only ${text.length} characters.`);
  const page = head(text.slice(start), size);
  const end = start + page.length;
  if (start === 0 && end === text.length) return { output: page };
  const next = end < text.length ? ` Go on with recall {"seq":${seq},"offset":${end}}.` : "";
  return { output: `${page}\n[Characters ${start} to ${end} of ${text.length}.${next}]` };
}
