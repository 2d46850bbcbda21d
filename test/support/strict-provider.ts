import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { defaultSettings } from "../../src/config/defaults.js";
import type { Settings } from "../../src/config/settings.js";
import type { ModelRequest } from "../../src/model/model.js";
import { createModels } from "../../src/model/models.js";
import { providerEnv } from "./aimock.js";
import { eventStream, type Protocol, protocolAt, type WireReply } from "./provider-wire.js";

type Json = ReturnType<typeof JSON.parse>;

export interface Seen {
  protocol: Protocol;
  headers: IncomingHttpHeaders;
  body: Json;
  raw: string;
  tools: { name: string; schema: Json }[];
}

/** A function writes the response itself. */
export type Answer =
  | WireReply
  | { status: number; error: object; headers?: Record<string, string> }
  | ((response: ServerResponse) => unknown);

function toolsOf(protocol: Protocol, { tools = [] }: Json): Seen["tools"] {
  const listed = protocol === "google" ? (tools[0]?.functionDeclarations ?? []) : tools;
  return listed
    .map((tool: Json) => tool.function ?? tool)
    .map((tool: Json) => ({
      name: tool.name,
      schema: tool.input_schema ?? tool.parameters ?? tool.parametersJsonSchema,
    }));
}

function nodesOf(schema: Json): Json[] {
  const { properties = {}, items, anyOf, oneOf, allOf } = schema;
  return [
    schema,
    ...[...Object.values(properties), items, anyOf, oneOf, allOf].flat().filter(Boolean).flatMap(nodesOf),
  ];
}

const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];
const atRoot = (schema: Json) => schema.type !== "object" || schema.oneOf || schema.anyOf || schema.allOf;
const lacksItems = (node: Json) => [node.type].flat().includes("array") && !node.items;
const isInvalid = (node: Json) =>
  Array.isArray(node.items) ||
  typeof node.required === "boolean" ||
  typeof node.exclusiveMinimum === "boolean" ||
  [node.type ?? []].flat().some((type) => !TYPES.includes(type));

/** Each provider's refusals of a schema, as its users have reported them. A property named `$cursed` is refused by all. */
const SCHEMA_FAULTS: Record<Protocol, (schema: Json, at: number, name: string) => string | false> = {
  anthropic(schema, at) {
    const where = `tools.${at}.custom.input_schema`;
    if (atRoot(schema)) return `${where}: input_schema does not support oneOf, allOf, or anyOf at the top level`;
    if (schema.properties?.$cursed)
      return `${where}.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'`;
    return nodesOf(schema).some((node) => isInvalid(node) || "nullable" in node) && `${where}: JSON schema is invalid.`;
  },
  openai(schema, _, name) {
    const what = `Invalid schema for function '${name}'`;
    if (atRoot(schema) || !schema.properties) return `${what}: schema must have type 'object' at the top level.`;
    if (nodesOf(schema).some(lacksItems)) return `${what}: array schema missing items.`;
    const isBad = (node: Json) => isInvalid(node) || node.pattern?.includes("\\p") || node.properties?.$cursed;
    return nodesOf(schema).some(isBad) && `${what}: it is not valid under any of the given schemas.`;
  },
  google(schema, at) {
    const where = `* GenerateContentRequest.tools[0].function_declarations[${at}].parameters`;
    if (!schema) return false;
    if (atRoot(schema)) return `${where}: functionDeclaration parameters schema should be of type OBJECT`;
    const isBad = (node: Json) =>
      isInvalid(node) ||
      lacksItems(node) ||
      !(node.type || node.anyOf || node.$ref) ||
      node.properties?.$cursed ||
      node.required?.some((name: string) => !node.properties?.[name]);
    return nodesOf(schema).some(isBad) && `${where}.properties: missing field.`;
  },
  chat(schema) {
    const isBad = (node: Json) =>
      isInvalid(node) || (node.pattern && !/^\^.*\$$/.test(node.pattern)) || node.properties?.$cursed;
    return nodesOf(schema).some(isBad) && "JSON schema conversion failed";
  },
};

const MOST_BYTES = { anthropic: 32e6, openai: 50e6, google: 20e6, chat: 32e6 };

function refusalOf({ protocol, raw, tools }: Seen): Answer | undefined {
  if (raw.length > MOST_BYTES[protocol]) return { status: 413, error: { message: "Request exceeds the maximum size" } };
  const message = tools.map(({ name, schema }, at) => SCHEMA_FAULTS[protocol](schema, at, name)).find(Boolean);
  return message ? { status: 400, error: { message } } : undefined;
}

/**
 * A server on loopback that speaks every provider's protocol, and refuses the schemas and sizes that each refuses.
 * `routes` answers a local server's other paths.
 */
export async function strictProvider(
  answer: (seen: Seen) => Answer = () => ({ text: "Done." }),
  routes: (path: string, body: Json) => object | number | undefined = () => undefined,
) {
  const requests: Seen[] = [];
  const server = createServer(async (request, response) => {
    const raw = await readText(request);
    const body = raw === "" ? undefined : JSON.parse(raw);
    const protocol = protocolAt(request.url!);
    if (!protocol || !(body.stream || protocol === "google")) {
      const found = routes(request.url!, body) ?? 404;
      return typeof found === "number" ? response.writeHead(found).end() : response.end(JSON.stringify(found));
    }
    const seen = { protocol, headers: request.headers, body, raw, tools: toolsOf(protocol, body) };
    requests.push(seen);
    const given = refusalOf(seen) ?? answer(seen);
    if (typeof given === "object" && "status" in given) {
      const error = { type: "invalid_request_error", status: "INVALID_ARGUMENT", code: given.status, ...given.error };
      return response.writeHead(given.status, given.headers).end(JSON.stringify({ type: "error", error }));
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    return typeof given === "function" ? given(response) : response.end(eventStream(protocol, given));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const settings = { env: providerEnv(url), compatibleBaseUrl: `${url}/v1` };

  /** The model, and a way to send it one request. */
  async function connect(id: string, more: Partial<Settings> = {}) {
    const env = { ...settings.env, ...more.env };
    const model = await createModels({ ...defaultSettings("/nowhere", env), ...settings, ...more, env }).get(id);
    const prompt: ModelRequest["prompt"] = [{ role: "user", content: [{ type: "text", text: "Hello" }] }];
    const ask = (request: Partial<ModelRequest> = {}) =>
      model.generate({ prompt, tools: [], signal: new AbortController().signal, ...request });
    return { model, ask };
  }

  return { requests, settings, connect };
}
