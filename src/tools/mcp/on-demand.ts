import { z } from "zod";
import { head, oneLine } from "../../base/text.js";
import { sum, textTokens } from "../../session/context/tokens.js";
import { builtinTool } from "../define.js";
import type { Tool, ToolResult } from "../tool.js";

/** Definitions are sent with every request while they take less than both of these. */
const MOST_TOKENS = 10_000;
const WINDOW_SHARE = 0.1;
const MOST_FOUND = 5;

function wordsOf(text: string): string[] {
  const words = text.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2").toLowerCase();
  return (words.match(/[\p{L}\p{N}]+/gu) ?? []).map((word) => word.replace(/(?<=...)s$/, ""));
}

/** The tools that the query names, or else the best matches. A word counts for more the fewer tools have it. */
function search(tools: readonly Tool[], query: string): Tool[] {
  const given = query.split(/[\s,]+/);
  const named = tools.filter(({ name }) => given.includes(name));
  if (named.length > 0) return named;
  const texts = tools.map(({ name, description }) => [wordsOf(name), wordsOf(description)] as const);
  const byWord = [...new Set(wordsOf(query))].map((word) => {
    const hits = texts.map(([name, about]): number => (name.includes(word) ? 3 : about.includes(word) ? 1 : 0));
    const having = hits.filter(Boolean).length;
    return hits.map((hit) => hit && hit / having);
  });
  return tools
    .map((tool, at) => ({ tool, score: sum(byWord, (hits) => hits[at] ?? 0) }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, MOST_FOUND)
    .map(({ tool }) => tool);
}

/** Each server's prefix with its tools' names, within about `room` characters. */
function indexOf(tools: readonly Tool[], room: number): string {
  const servers = new Map<string, string[]>();
  for (const { name } of tools) {
    const prefix = /^mcp__.*?__/.exec(name)?.[0] ?? "";
    servers.set(prefix, [...(servers.get(prefix) ?? []), name.slice(prefix.length)]);
  }
  const share = Math.floor(room / servers.size);
  return [...servers]
    .map(([prefix, names]) => `${prefix} (${names.length}): ${oneLine(names.join(" "), share)}`)
    .join("\n");
}

/** The tools as they are, or if their definitions are too long, held back behind a tool that finds them. */
export function withSearch(tools: readonly Tool[], window: number): readonly Tool[] {
  const budget = Math.min(MOST_TOKENS, window * WINDOW_SHARE);
  const size = sum(tools, ({ name, description, parameters }) =>
    textTokens(name + description + JSON.stringify(parameters)),
  );
  if (size <= budget || tools.length <= MOST_FOUND) return tools;
  const found = new Map<string, Tool[]>();
  const find = (query: string): Tool[] => {
    if (!found.has(query)) found.set(query, search(tools, query));
    return found.get(query) ?? [];
  };
  const searchTool = builtinTool({
    name: "mcp__search",
    description: `Load MCP tools, so that you can call them. query is keywords, or whole names. The tools:\n${indexOf(tools, budget)}`,
    input: z.strictObject({ query: z.string().min(1).max(1000) }),
    afterCrash: "rerun",
    effect: "none",
    reveals: ({ query }) => (typeof query === "string" ? find(head(query, 1000)).map(({ name }) => name) : []),
    async run({ query }): Promise<ToolResult> {
      const lines = find(query).map(({ name, description }) => `${name}: ${oneLine(description, 150)}`);
      return {
        output: lines.length > 0 ? `You can now call:\n${lines.join("\n")}` : "No tool matches. Try other words.",
      };
    },
  });
  return [searchTool, ...tools.map((tool) => ({ ...tool, parameters: tool.parameters, onDemand: true }))];
}
