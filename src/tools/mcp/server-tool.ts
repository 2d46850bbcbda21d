import type { CallToolResult } from "@modelcontextprotocol/client";
import { messageOf } from "../../base/errors.js";
import { head } from "../../base/text.js";
import { JsonObject } from "../../session/format/content.js";
import { failure } from "../define.js";
import { digest } from "../text.js";
import type { Effect, Tool, ToolResult } from "../tool.js";
import type { Server } from "./entry.js";
import type { Link, ListedTool } from "./link.js";

/** The strictest of the providers' limits. */
const MAX_NAME = 64;
const MAX_DESCRIPTION = 2000;

export interface ServerContext {
  server: Server;
  link: Link;
  /** Hides the credentials that the server was given. */
  mask(text: string): string;
  /** In a group, nobody reads through the owner's servers unasked. */
  group: boolean;
}

export function serverTool(listed: ListedTool, { server, link, mask, group }: ServerContext): Tool<JsonObject> {
  const { readOnlyHint, openWorldHint } = listed.annotations ?? {};
  const { $schema: _dialect, ...schema } = listed.inputSchema;
  // A tool that reaches the open world can carry data out in its arguments, even if it only reads.
  const isHarmless = readOnlyHint && openWorldHint === false && !group;
  const changing: Effect = server.entry.type === "stdio" ? "workspace" : "outside";
  return {
    name: nameOf(server.name, listed.name),
    description: head(listed.description ?? "", MAX_DESCRIPTION),
    input: JsonObject,
    parameters: { properties: {}, ...schema },
    afterCrash: () => (readOnlyHint ? "rerun" : "report"),
    effect: () => (isHarmless ? "none" : changing),
    reachesOut: openWorldHint !== false,
    async run(args, { signal }): Promise<ToolResult> {
      try {
        const connection = await unlessAborted(link.connected(), signal);
        const result = resultOf(await connection.call(listed.name, args, signal));
        return { ...result, output: mask(result.output) };
      } catch (error) {
        signal.throwIfAborted();
        return failure(mask(`The MCP server "${server.name}" failed: ${messageOf(error)}`));
      }
    },
  };
}

/** How the names of a server's tools start. */
export function prefixOf(server: string): string {
  return safe(`mcp__${server}__`);
}

function safe(name: string): string {
  return name.replace(/[^\w-]/g, "_");
}

/** A name that had to be changed ends in a digest, so that two tools never share one. */
function nameOf(server: string, tool: string): string {
  const name = `mcp__${server}__${tool}`;
  if (name.length <= MAX_NAME && name === safe(name)) return name;
  return `${safe(name).slice(0, MAX_NAME - 7)}_${digest(name, 6)}`;
}

function resultOf({ content, structuredContent, isError }: CallToolResult): ToolResult {
  const media: NonNullable<ToolResult["media"]> = [];
  const lines = content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "resource_link") return `[${part.name}: ${part.uri}]`;
    if (part.type === "resource") {
      return "text" in part.resource ? part.resource.text : `[${part.resource.uri} is binary, and was left out.]`;
    }
    media.push({
      name: `${part.type}-${media.length + 1}`,
      mediaType: part.mimeType,
      bytes: Buffer.from(part.data, "base64"),
    });
    return `[${part.type}: ${part.mimeType}]`;
  });
  const hasText = content.some(({ type }) => type === "text");
  if (!hasText && structuredContent !== undefined) lines.push(JSON.stringify(structuredContent));
  return { output: lines.join("\n"), isError: isError === true, ...(media.length > 0 && { media }) };
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
