import type { LanguageModelV3StreamPart, LanguageModelV3ToolCall, SharedV3ProviderMetadata } from "@ai-sdk/provider";
import { type ParseError, parse } from "jsonc-parser";
import { isObject } from "../base/json.js";
import { textOf } from "../session/format/calls.js";
import type { CallPart, Delta, JsonObject, ReplyPart, ToolSpec } from "../session/format/content.js";
import type { ModelRequest } from "./model.js";
import { splitUnopened, ThinkTags } from "./think-tags.js";

type Block = Exclude<ReplyPart, CallPart>;

function keep(part: ReplyPart, metadata: SharedV3ProviderMetadata | undefined): void {
  for (const provider in metadata) {
    const values = Object.entries(metadata[provider] ?? {}).filter(
      ([, value]) => value !== undefined && value !== null,
    );
    if (values.length === 0) continue;
    part.provider = { ...part.provider, [provider]: { ...part.provider?.[provider], ...Object.fromEntries(values) } };
  }
}

function wellFormed(value: unknown, depthLeft: number): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (typeof value !== "object" || value === null) return value;
  if (depthLeft === 0) throw new RangeError("nested too deeply");
  if (Array.isArray(value)) return value.map((item) => wellFormed(item, depthLeft - 1));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key.toWellFormed(), wellFormed(item, depthLeft - 1)]),
  );
}

/** Weak models fence their JSON, encode it twice, or leave a comma at its end. JSON that was cut off stays unread. */
function parseLoosely(input: string): unknown {
  try {
    const value: unknown = JSON.parse(input);
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    const errors: ParseError[] = [];
    const unfenced = /^```(?:json)?(.*)```$/s.exec(input.trim())?.[1] ?? input;
    const value: unknown = parse(unfenced, errors, { allowTrailingComma: true });
    return errors.length === 0 ? value : undefined;
  }
}

/** Takes `Read`, `functions.read` and `read<|channel|>commentary` for `read`. */
function toolMeant(given: string, tools: readonly ToolSpec[]): string {
  const bare = given
    .replace(/^functions[.:]|<\|.*/gs, "")
    .trim()
    .toLowerCase();
  const [alike, ...others] = tools.filter(({ name }) => name.toLowerCase() === bare);
  return alike && others.length === 0 ? alike.name : given;
}

function parseArgs(input: string, jsonDepth: number): JsonObject | undefined {
  if (input.trim() === "") return {};
  try {
    const value = wellFormed(parseLoosely(input), jsonDepth);
    return isObject(value) ? (value as JsonObject) : undefined;
  } catch {
    return undefined;
  }
}

function callOf(
  { toolCallId, toolName, input }: LanguageModelV3ToolCall,
  tools: readonly ToolSpec[],
  jsonDepth: number,
): CallPart {
  const args = parseArgs(input, jsonDepth);
  // An invented name goes back in every later request, where providers check its form.
  const name =
    toolMeant(toolName, tools)
      .replace(/[^\w-]/g, "_")
      .slice(0, 64) || "unnamed";
  const call: CallPart = { type: "call", nativeId: toolCallId.toWellFormed(), name, args: args ?? {} };
  if (!args) call.unparsed = input.toWellFormed();
  return call;
}

/** Collects the parts of a stream into a reply, and passes its text on as it comes. */
export class ReplyBuilder {
  readonly #parts: ReplyPart[] = [];
  readonly #open = { text: new Map<string, Block>(), reasoning: new Map<string, Block>() };
  /** The first half of a surrogate pair, held back until a delta brings the second. */
  readonly #half = { text: "", reasoning: "" };
  readonly #jsonDepth: number;
  readonly #onDelta: ((delta: Delta) => void) | undefined;
  readonly #tools: readonly ToolSpec[];
  readonly #thinkTags: ThinkTags | undefined;

  constructor({ tools, onDelta }: ModelRequest, jsonDepth: number, readsThinkTags: boolean) {
    this.#tools = tools;
    this.#thinkTags = readsThinkTags ? new ThinkTags() : undefined;
    this.#jsonDepth = jsonDepth;
    this.#onDelta = onDelta;
  }

  add(part: LanguageModelV3StreamPart): void {
    switch (part.type) {
      case "text-start":
        // Reasoning in tags must come before the text block, which is therefore started by its first words.
        if (this.#thinkTags && !part.providerMetadata) this.#open.text.delete(part.id);
        else keep(this.#start("text", part.id), part.providerMetadata);
        break;
      case "reasoning-start":
        keep(this.#start("reasoning", part.id), part.providerMetadata);
        break;
      case "text-delta":
        for (const delta of this.#thinkTags?.push(part.delta) ?? [{ kind: "text", text: part.delta }]) {
          this.#append(delta, part.id, part.providerMetadata);
        }
        break;
      case "reasoning-delta":
        this.#append({ kind: "reasoning", text: part.delta }, part.id, part.providerMetadata);
        break;
      case "text-end":
      case "reasoning-end": {
        const block = this.#open[part.type === "text-end" ? "text" : "reasoning"].get(part.id);
        if (block) keep(block, part.providerMetadata);
        break;
      }
      case "tool-call": {
        if (part.providerExecuted) break;
        const call = callOf(part, this.#tools, this.#jsonDepth);
        keep(call, part.providerMetadata);
        this.#parts.push(call);
        break;
      }
    }
  }

  end(): void {
    const rest = this.#thinkTags?.flush();
    if (rest?.text.trim()) this.#append(rest, [...this.#open[rest.kind].keys()].at(-1) ?? "", undefined);
  }

  /** An empty block stays when it carries provider data: a signature matters without its text. */
  parts(): ReplyPart[] {
    for (const part of this.#parts) if (part.type !== "call") part.text = part.text.toWellFormed();
    const parts = this.#parts.filter((part) => part.type === "call" || part.text !== "" || part.provider !== undefined);
    return this.#thinkTags ? splitUnopened(parts) : parts;
  }

  text(): string {
    return textOf(this.parts());
  }

  #start(type: Block["type"], id: string): Block {
    const block: Block = { type, text: "" };
    this.#open[type].set(id, block);
    this.#parts.push(block);
    return block;
  }

  #append({ kind, text }: Delta, id: string, metadata: SharedV3ProviderMetadata | undefined): void {
    const block = this.#open[kind].get(id) ?? this.#start(kind, id);
    block.text += text;
    keep(block, metadata);
    this.#pass(kind, text);
  }

  #pass(kind: Delta["kind"], delta: string): void {
    if (!this.#onDelta) return;
    const text = this.#half[kind] + delta;
    const end = (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800 ? text.length - 1 : text.length;
    this.#half[kind] = text.slice(end);
    if (end > 0) this.#onDelta({ kind, text: text.slice(0, end).toWellFormed() });
  }
}
