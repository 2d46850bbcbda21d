import { z } from "zod";
import { isObject, tryParseJson } from "../../base/json.js";
import { oneLine } from "../../base/text.js";
import { JsonObject } from "../../session/format/content.js";

// What a server offers. A field that is not what it should be counts as missing, and only a name is required.

const MOST_PAGES = 100;

const Words = z.string().optional().catch(undefined);
const Hint = z.boolean().optional().catch(undefined);

/** Providers take only an object's schema. Some servers send `{}`, nothing, or the schema as JSON text. */
function objectSchemaOf(given: unknown): JsonObject {
  const schema = typeof given === "string" ? tryParseJson(given, JsonObject) : given;
  const { $schema: _dialect, properties, required, ...rest } = isObject(schema) ? schema : ({} as JsonObject);
  return {
    ...rest,
    type: "object",
    properties: isObject(properties) ? properties : {},
    ...(Array.isArray(required) && { required }),
  };
}

const ListedTool = z.object({
  name: z.string().min(1),
  description: Words,
  inputSchema: z.unknown().optional().transform(objectSchemaOf),
  annotations: z.object({ readOnlyHint: Hint, openWorldHint: Hint, idempotentHint: Hint }).optional().catch(undefined),
});
export type ListedTool = z.infer<typeof ListedTool>;

const ListedPrompt = z.object({
  name: z.string().min(1),
  description: Words,
  arguments: z.array(z.object({ name: z.string(), required: Hint })).catch([]),
});
export type ListedPrompt = z.infer<typeof ListedPrompt>;

export const Listing = z.object({
  tools: z.array(ListedTool),
  prompts: z.array(ListedPrompt).default([]),
  hasResources: z.boolean().default(false),
  instructions: z.string().default(""),
  /** The entries that could not be used. */
  unusable: z.array(z.string()).default([]),
});
export type Listing = z.infer<typeof Listing>;

export type Requester = (method: string, params: JsonObject) => Promise<JsonObject>;

/** Every page of a list. A cursor that comes twice ends it. */
export async function allPages(request: Requester, method: string, field: string): Promise<unknown[]> {
  const pages: unknown[][] = [];
  const cursors = new Set<string>();
  for (let cursor: string | undefined; pages.length < MOST_PAGES; ) {
    const { [field]: page, nextCursor } = await request(method, cursor ? { cursor } : {});
    pages.push(Array.isArray(page) ? page : []);
    if (typeof nextCursor !== "string" || nextCursor === "" || cursors.has(nextCursor)) break;
    cursor = nextCursor;
    cursors.add(cursor);
  }
  return pages.flat();
}

/** `optional` is for the requests that may fail at no cost to the tools. */
export async function listOffers(
  request: Requester,
  optional: Requester,
  capabilities: JsonObject,
  instructions: string,
): Promise<Listing> {
  const tried = (method: string, field: string): Promise<unknown[]> =>
    allPages(optional, method, field).catch(() => []);
  const declaresNothing = !capabilities.tools && !capabilities.prompts && !capabilities.resources;
  const [tools, prompts] = await Promise.all([
    capabilities.tools ? allPages(request, "tools/list", "tools") : declaresNothing ? tried("tools/list", "tools") : [],
    capabilities.prompts ? tried("prompts/list", "prompts") : [],
  ]);
  const unusable: string[] = [];
  const usable = <T>(entries: unknown[], schema: z.ZodType<T>): T[] =>
    entries.flatMap((entry) => {
      const { data } = schema.safeParse(entry);
      if (!data) unusable.push(oneLine(JSON.stringify(entry), 80));
      return data ? [data] : [];
    });
  const hasResources = Boolean(capabilities.resources);
  return {
    tools: usable(tools, ListedTool),
    prompts: usable(prompts, ListedPrompt),
    hasResources,
    instructions,
    unusable,
  };
}
