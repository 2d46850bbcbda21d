import { isObject, tryParseJson } from "../../../base/json.js";
import { oneLine } from "../../../base/text.js";
import type { CallPart, JsonObject, ReplyPart } from "../../../session/format/content.js";
import type { Content, InlineFile, Sink } from "./format.js";

// No transcript format is a stable interface, so a field of the wrong type costs only that field.

export function objectOf(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function stringOf(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

/** Published transcripts have REDACTED in place of every id, which then identifies nothing. */
export function idOf(value: unknown): string | undefined {
  const id = typeof value === "number" ? String(value) : stringOf(value);
  return id && !/^\W?REDACTED\W?$/.test(id) ? id : undefined;
}

export function countOf(value: unknown): number {
  const count = typeof value === "string" ? Number(value) : value;
  return typeof count === "number" && Number.isFinite(count) && count > 0 ? count : 0;
}

const YEAR_3000 = 32_503_680_000_000;
/** As milliseconds this is in 1973, so a smaller number counts seconds. */
const MOST_SECONDS = 1e11;

export function timeOf(value: unknown): number | undefined {
  const text = stringOf(value)?.trim();
  const count = countOf(value);
  const zoneless = text !== undefined && /^\d{4}-\d\d-\d\d[T ][\d:.]+$/.test(text);
  const time = count ? count * (count < MOST_SECONDS ? 1000 : 1) : Date.parse(`${text}${zoneless ? "Z" : ""}`);
  return time > 0 && time < YEAR_3000 ? Math.round(time) : undefined;
}

export function parseObject(text: string): JsonObject | undefined {
  const value = tryParseJson(text);
  return isObject(value) ? value : undefined;
}

export function kindOf(value: JsonObject): string {
  return JSON.stringify(oneLine(stringOf(value.type) ?? "", 40));
}

/** A record of a kind that we don't know is a loss only if it seems to hold conversation. */
export function skipUnknown(record: JsonObject, sink: Sink): void {
  if (record.message || record.content || record.text) sink.lose(`a record of the unknown kind ${kindOf(record)}`);
}

export function blocksOf(content: unknown, sink: Sink): JsonObject[] {
  if (content === undefined || content === null) return [];
  return (Array.isArray(content) ? content : [content]).flatMap((block: unknown) => {
    if (typeof block === "string") return [{ type: "text", text: block }];
    if (!isObject(block)) sink.lose("content that is neither text nor a block");
    return isObject(block) ? [block] : [];
  });
}

function fileOf(block: JsonObject): InlineFile | undefined {
  const source = objectOf(block.source);
  const url = stringOf(block.image_url) ?? stringOf(objectOf(block.image_url).url) ?? stringOf(block.file_data) ?? "";
  const [prefix, urlType] = /^data:([^;,]{0,100});base64,/.exec(url) ?? [];
  const data = prefix ? url.slice(prefix.length) : idOf(source.data ?? block.data);
  const mediaType = urlType || stringOf(source.media_type ?? block.mimeType) || "application/octet-stream";
  if (data === undefined) return undefined;
  return { mediaType, base64: source.type === "text" ? Buffer.from(data).toString("base64") : data };
}

/** The text and files of a message or a result, in any of the tools' spellings. */
export function contentOf(content: unknown, sink: Sink): Content {
  const texts: string[] = [];
  const files: InlineFile[] = [];
  for (const block of blocksOf(content, sink)) {
    const text = stringOf(block.text) ?? stringOf(block.refusal) ?? stringOf(block.tool_name);
    const file = text === undefined ? fileOf(block) : undefined;
    if (text !== undefined) texts.push(text);
    else if (file) files.push(file);
    else sink.lose(`a block of the kind ${kindOf(block)}, which holds no text or file`);
  }
  return { text: texts.join("\n"), files };
}

export function callPart(id: unknown, name: unknown, input: unknown): CallPart {
  const call = { type: "call", nativeId: idOf(id) ?? "", name: stringOf(name) || "unknown" } as const;
  const args = typeof input === "string" ? parseObject(input) : (input ?? {});
  if (isObject(args)) return { ...call, args };
  return { ...call, args: {}, unparsed: stringOf(input) ?? JSON.stringify(input) };
}

/** A reply's blocks, as Claude Code and pi write them. Signatures are left out: they hold only for their own account. */
export function replyParts(blocks: readonly JsonObject[], sink: Sink): ReplyPart[] {
  return blocks.flatMap((block): ReplyPart[] => {
    if (/^(toolCall|(\w+_)?tool_use)$/.test(stringOf(block.type) ?? "")) {
      return [callPart(block.id, block.name, block.input ?? block.arguments)];
    }
    if (block.type === "redacted_thinking") return [];
    const thinking = block.type === "thinking";
    const text = thinking ? (stringOf(block.thinking) ?? "") : stringOf(block.text);
    if (text === undefined) sink.lose(`a block of the kind ${kindOf(block)} in a reply`);
    return text ? [{ type: thinking ? "reasoning" : "text", text }] : [];
  });
}
