import type { LanguageModelV3StreamPart, LanguageModelV3ToolCall, SharedV3ProviderMetadata } from "@ai-sdk/provider";
import { textOf } from "../session/format/calls.js";
import type { CallPart, Delta, JsonObject, ReplyPart } from "../session/format/content.js";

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

function parseArgs(input: string, jsonDepth: number): JsonObject | undefined {
  if (input.trim() === "") return {};
  try {
    const value = wellFormed(JSON.parse(input), jsonDepth);
    return typeof value === "object" && value !== null && !Array.isArray(value) ? (value as JsonObject) : undefined;
  } catch {
    return undefined;
  }
}

function callOf({ toolCallId, toolName, input }: LanguageModelV3ToolCall, jsonDepth: number): CallPart {
  const args = parseArgs(input, jsonDepth);
  // An invented name goes back in every later request, where providers check its form.
  const name = toolName.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";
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

  constructor(jsonDepth: number, onDelta: ((delta: Delta) => void) | undefined) {
    this.#jsonDepth = jsonDepth;
    this.#onDelta = onDelta;
  }

  add(part: LanguageModelV3StreamPart): void {
    switch (part.type) {
      case "text-start":
      case "reasoning-start":
        keep(this.#start(part.type === "text-start" ? "text" : "reasoning", part.id), part.providerMetadata);
        break;
      case "text-delta":
      case "reasoning-delta": {
        const kind = part.type === "text-delta" ? "text" : "reasoning";
        const block = this.#open[kind].get(part.id) ?? this.#start(kind, part.id);
        block.text += part.delta;
        keep(block, part.providerMetadata);
        this.#pass(kind, part.delta);
        break;
      }
      case "text-end":
      case "reasoning-end": {
        const block = this.#open[part.type === "text-end" ? "text" : "reasoning"].get(part.id);
        if (block) keep(block, part.providerMetadata);
        break;
      }
      case "tool-call": {
        if (part.providerExecuted) break;
        const call = callOf(part, this.#jsonDepth);
        keep(call, part.providerMetadata);
        this.#parts.push(call);
        break;
      }
    }
  }

  /** An empty block stays when it carries provider data: a signature matters without its text. */
  parts(): ReplyPart[] {
    for (const part of this.#parts) if (part.type !== "call") part.text = part.text.toWellFormed();
    return this.#parts.filter((part) => part.type === "call" || part.text !== "" || part.provider !== undefined);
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

  #pass(kind: Delta["kind"], delta: string): void {
    if (!this.#onDelta) return;
    const text = this.#half[kind] + delta;
    const end = (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800 ? text.length - 1 : text.length;
    this.#half[kind] = text.slice(end);
    if (end > 0) this.#onDelta({ kind, text: text.slice(0, end).toWellFormed() });
  }
}
