import { DELIVERY_HEADERS } from "./hooks.js";

// The parts of the OpenAPI document that the table of routes does not give.

export type Json = Record<string, unknown>;

export function ref(id: string): Json {
  return { $ref: `#/components/schemas/${id}` };
}

export function json(schema: Json): Json {
  return { content: { "application/json": { schema } } };
}

export const ERROR_RESPONSE = { $ref: "#/components/responses/Error" };

function probe(operationId: string, summary: string): Json {
  const ok = { description: "Yes", ...json({ type: "object", properties: { status: { const: "ok" } } }) };
  return {
    get: { operationId, summary, tags: ["Probes"], security: [], responses: { 200: ok, default: ERROR_RESPONSE } },
  };
}

export const PROBE_PATHS = {
  "/healthz": probe("health", "Whether the process is up"),
  "/readyz": probe(
    "ready",
    "Whether it can store input: 503 while the store is away, the disk is full or the gateway is stopping",
  ),
};

const TEXT = { type: "string" };

export const STORED_PATHS = {
  "/metrics": {
    get: {
      operationId: "metrics",
      summary: "Read this process's metrics, in Prometheus's text format",
      description: "Only for the admin.",
      tags: ["Probes"],
      responses: { 200: { description: "Done", content: { "text/plain": { schema: TEXT } } }, default: ERROR_RESPONSE },
    },
  },
  "/hooks/{webhookId}": {
    post: {
      operationId: "fireWebhook",
      summary: "Wake a session with an event. The bearer token, or `secret`, is the webhook's own secret",
      description: "A webhook that was made with a `signature` takes that scheme's headers instead.",
      tags: ["Automation"],
      parameters: [
        { name: "webhookId", in: "path", required: true, schema: TEXT },
        { name: "secret", in: "query", schema: TEXT },
        ...DELIVERY_HEADERS.map((name) => ({ name, in: "header", schema: TEXT, description: "A repeat is one event" })),
      ],
      requestBody: { content: { "*/*": { schema: TEXT } } },
      responses: {
        202: { description: "Stored", ...json({ type: "object", properties: { seq: { type: "integer" } } }) },
        default: ERROR_RESPONSE,
      },
    },
  },
};
