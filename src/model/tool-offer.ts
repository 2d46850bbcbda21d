import type { LanguageModelV3FunctionTool } from "@ai-sdk/provider";
import { fingerprint } from "../base/hash.js";
import type { ToolSpec } from "../session/format/content.js";
import { fitSchema, type SchemaRules } from "./tool-schema.js";

/** Anthropic, OpenAI and Gemini give a tool's position. Gemini has all of them in its `tools[0]`. */
const POSITIONS = [/function_?declarations\[(\d+)\]/gi, /\btools(?:\.|\[)(\d+)\]?\.(?!function_?declarations)/gi];
const NAME = /(?:function|tool) ['"`]([\w-]+)['"`]/gi;
const ABOUT_SCHEMAS = /schema|grammar|generate parser|function_?declarations|\btools(\.|\[)\d/i;
const MOST_REMEMBERED = 1000;

/** A schema that every server takes. Some also refuse a history that holds calls unless the request lists a tool. */
export const NO_TOOL: ToolSpec = {
  name: "no_tool",
  description: "No tool is available. Never call this.",
  parameters: { type: "object", properties: {} },
};

type Refuses = (tools: readonly ToolSpec[]) => Promise<boolean>;

function named(refusal: string, tools: readonly ToolSpec[]): ToolSpec[] {
  const positions = POSITIONS.flatMap((form) => [...refusal.matchAll(form)].map((match) => Number(match[1])));
  const names = [...refusal.matchAll(NAME)].map((match) => match[1]);
  return tools.filter((tool, at) => positions.includes(at) || names.includes(tool.name));
}

/** llama.cpp names no tool, so halves of the list are tried until single tools are left. */
async function bisect(tools: readonly ToolSpec[], refuses: Refuses): Promise<ToolSpec[]> {
  if (tools.length === 0 || !(await refuses(tools))) return [];
  if (tools.length === 1) return [...tools];
  const half = tools.length >> 1;
  return [...(await bisect(tools.slice(0, half), refuses)), ...(await bisect(tools.slice(half), refuses))];
}

/** The tools as one model is offered them: fitted to its provider, and without those that it has refused. */
export class ToolOffer {
  readonly #fitted = new WeakMap<ToolSpec, LanguageModelV3FunctionTool>();
  /** The reasons, by the whole of each spec: a mended tool, or another owner's of the same name, is offered. */
  readonly #refused = new Map<string, string>();

  constructor(private readonly rules: SchemaRules | undefined) {}

  fit(spec: ToolSpec): LanguageModelV3FunctionTool {
    const { name, description, parameters } = spec;
    const tool = this.#fitted.get(spec) ?? {
      type: "function",
      name,
      description,
      inputSchema: this.rules ? fitSchema(parameters, this.rules) : parameters,
    };
    this.#fitted.set(spec, tool);
    return tool;
  }

  /** Why the tool is left out, if it is. */
  refusalOf(spec: ToolSpec): string | undefined {
    return this.#refused.size === 0 ? undefined : this.#refused.get(fingerprint(JSON.stringify(spec)));
  }

  /** Reads the refusal of a request that offered `tools`. True when some of them are now left out. */
  async learn(refusal: string, tools: readonly ToolSpec[], refuses: Refuses): Promise<boolean> {
    if (tools.length === 0 || !ABOUT_SCHEMAS.test(refusal)) return false;
    let culprits = named(refusal, tools);
    if (culprits.length === 0 && !(await refuses([NO_TOOL]))) culprits = await bisect(tools, refuses);
    if (this.#refused.size > MOST_REMEMBERED) this.#refused.clear();
    for (const spec of culprits) this.#refused.set(fingerprint(JSON.stringify(spec)), refusal);
    return culprits.length > 0;
  }
}
