import { messageOf } from "../../base/errors.js";
import { head } from "../../base/text.js";
import { JsonObject } from "../../session/format/content.js";
import { maskStrings } from "../../session/format/mask.js";
import { failure } from "../define.js";
import { digest } from "../text.js";
import type { Asking, Effect, Tool, ToolResult } from "../tool.js";
import { runCall } from "./call.js";
import type { Server } from "./entry.js";
import type { Link } from "./link.js";
import type { ListedTool } from "./listing.js";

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

export function serverTool(listed: ListedTool, to: ServerContext): Tool<JsonObject> {
  const { server, group } = to;
  const { readOnlyHint, openWorldHint } = listed.annotations ?? {};
  // A tool that reaches the open world can carry data out in its arguments, even if it only reads.
  const isHarmless = readOnlyHint && openWorldHint === false && !group;
  return {
    name: nameOf(server.name, listed.name),
    description: head(listed.description ?? "", MAX_DESCRIPTION),
    input: JsonObject,
    parameters: listed.inputSchema,
    afterCrash: () => (readOnlyHint ? "rerun" : "report"),
    effect: () => (isHarmless ? "none" : effectOn(server)),
    whilePlanning: () => readOnlyHint === true,
    reachesOut: openWorldHint !== false,
    run: (args, context) => guarded(to, context.signal, () => runCall(listed, args, to, context)),
  };
}

export function effectOn({ entry }: Server): Effect {
  return entry.type === "stdio" ? "workspace" : "outside";
}

/** Masks what the server says, and makes its failure a result. */
export async function guarded(
  { server, mask }: ServerContext,
  signal: AbortSignal,
  work: () => Promise<ToolResult | Asking>,
): Promise<ToolResult | Asking> {
  try {
    const result = await work();
    return "ask" in result ? maskStrings(result, mask) : { ...result, output: mask(result.output) };
  } catch (error) {
    signal.throwIfAborted();
    return failure(mask(`The MCP server "${server.name}" failed: ${messageOf(error)}`));
  }
}

/** How the names of a server's tools start. */
export function prefixOf(server: string): string {
  return safe(`mcp__${server}__`);
}

function safe(name: string): string {
  return name.replace(/[^\w-]/g, "_");
}

/** A name that had to be changed ends in a digest, so that two tools never share one. */
export function nameOf(server: string, tool: string): string {
  const name = `mcp__${server}__${tool}`;
  if (name.length <= MAX_NAME && name === safe(name)) return name;
  return `${safe(name).slice(0, MAX_NAME - 7)}_${digest(name, 6)}`;
}
