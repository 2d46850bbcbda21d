import { randomUUID } from "node:crypto";
import type { LanguageModelV3ToolCall } from "@ai-sdk/provider";
import { isObject, tryParseJson } from "../../base/json.js";
import type { JsonObject } from "../../session/format/content.js";

/** A call so far, or a piece of one. */
interface Call {
  index: number | undefined;
  id: string | undefined;
  name: string | undefined;
  input: string;
  signature: string | undefined;
}

function filled(value: unknown): string | undefined {
  return typeof value === "string" && value.trim() !== "" ? value : undefined;
}

function pieceOf(given: JsonObject): Call {
  const { name, arguments: input } = isObject(given.function) ? given.function : given;
  return {
    index: typeof given.index === "number" ? given.index : undefined,
    id: typeof given.id === "number" ? String(given.id) : filled(given.id),
    name: filled(name),
    input: typeof input === "string" ? input : input == null ? "" : JSON.stringify(input),
    signature: filled(Object(given.extra_content).google?.thought_signature),
  };
}

/** Gemini gives no index, older Ollama gives every call the same one, and some proxies repeat the name in each piece. */
function beginsAnother(open: Call, piece: Call): boolean {
  if (piece.name === undefined || open.name === undefined) return false;
  if (piece.name !== open.name) return true;
  const hasOwnId = piece.id !== undefined && piece.id !== open.id;
  if (piece.index === undefined && (hasOwnId || piece.id === undefined)) return true;
  return piece.input.trimStart().startsWith("{") && (hasOwnId || isObject(tryParseJson(open.input)));
}

/** Puts together the tool calls of one Chat Completions reply, whose pieces may come interleaved. */
export class ChatCalls {
  readonly #calls: Call[] = [];

  add(given: JsonObject): void {
    const piece = pieceOf(given);
    const { id, index } = piece;
    const inPlace = index === undefined ? this.#calls : this.#calls.filter((call) => call.index === index);
    const byId = (piece.name === undefined && inPlace.length === 0 ? this.#calls : inPlace).findLast(
      (call) => id !== undefined && call.id === id,
    );
    const open = byId ?? inPlace.at(-1);
    if (!open || beginsAnother(open, piece)) {
      this.#calls.push(piece);
      return;
    }
    open.id ??= id;
    open.name ??= piece.name;
    open.signature ??= piece.signature;
    open.input += piece.input;
  }

  /** Throws for arguments that belong to no tool, since a call would be lost. */
  finish(): LanguageModelV3ToolCall[] {
    const isIndexed = this.#calls.every(({ index }) => index !== undefined);
    const calls = isIndexed ? this.#calls.toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0)) : this.#calls;
    const ids = new Set<string>();
    return calls.flatMap(({ id, name, input, signature }) => {
      if (name === undefined && input.trim() !== "") throw new Error("its reply has a call that names no tool");
      if (name === undefined) return [];
      const toolCallId = id === undefined || ids.has(id) ? randomUUID().slice(-12) : id;
      ids.add(toolCallId);
      const providerMetadata = signature === undefined ? undefined : { google: { thoughtSignature: signature } };
      return { type: "tool-call", toolCallId, toolName: name, input, providerMetadata };
    });
  }
}
