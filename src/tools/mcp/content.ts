import { isDeepStrictEqual } from "node:util";
import { isObject, tryParseJson } from "../../base/json.js";
import type { JsonObject } from "../../session/format/content.js";
import { mediaTypeOf } from "../files/media-type.js";
import type { ToolResult } from "../tool.js";

type Media = NonNullable<ToolResult["media"]>;

export function listOf(value: unknown): unknown[] {
  return [value ?? []].flat();
}

/** One block of content, or one resource. What is not understood is passed on as JSON. */
export function textOf(part: unknown, media: Media): string {
  if (!isObject(part)) return typeof part === "string" ? part : JSON.stringify(part);
  const { type, text, resource, name, uri, description, mimeType, blob, data = blob } = part;
  if (typeof text === "string") return text;
  if (isObject(resource)) return textOf(resource, media);
  if (type === "resource_link") return `[${name ?? "resource"}: ${uri}]${description ? ` ${description}` : ""}`;
  if (typeof data !== "string" || !(type === "image" || type === "audio" || blob)) return JSON.stringify(part);
  const bytes = Buffer.from(data.replace(/^data:[^,]*,/, ""), "base64");
  const mediaType = typeof mimeType === "string" ? mimeType : mediaTypeOf(String(uri ?? ""), bytes);
  if (blob && /^text\/|json$|xml$/.test(mediaType)) return bytes.toString();
  if (blob && !/^image\/|\/pdf$/.test(mediaType)) return `[${uri} is binary, and was left out.]`;
  media.push({ name: `${type ?? "resource"}-${media.length + 1}`, mediaType, bytes });
  return `[${type ?? uri}: ${mediaType}]`;
}

export function resultOf(result: JsonObject): ToolResult {
  const { content, structuredContent, isError, _meta, resultType: _type, ...strays } = result;
  const media: Media = [];
  const lines = listOf(content).map((part) => textOf(part, media));
  // Servers are told to repeat the structured value as text, and once is enough.
  const isRepeated = lines.some((line) => isDeepStrictEqual(tryParseJson(line), structuredContent));
  if (structuredContent != null && !isRepeated) lines.push(JSON.stringify(structuredContent));
  if (lines.length === 0 && Object.keys(strays).length > 0) lines.push(JSON.stringify(strays));
  return {
    output: lines.join("\n"),
    isError: isError === true || isError === "true",
    ...(media.length > 0 && { media }),
  };
}
