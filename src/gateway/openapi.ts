import { z } from "zod";
import * as admin from "../api/admin.js";
import * as comparisons from "../api/comparison.js";
import * as requests from "../api/requests.js";
import { PATH_PARAMETER } from "../api/route.js";
import * as views from "../api/views.js";
import * as workspace from "../api/workspace-views.js";
import { ERROR_STATUS } from "../base/errors.js";
import { Checkpoint, WorkspaceRef } from "../session/format/checkpoint.js";
import { Attachment, ReplyPart, Todo, Usage } from "../session/format/content.js";
import { Entry } from "../session/format/events.js";
import { Address, Schedule } from "../session/format/schedule.js";
import { Pending, Source } from "../session/format/state.js";
import { openAiRoutes } from "./openai/index.js";
import { ERROR_RESPONSE, type Json, json, PROBE_PATHS, ref, STORED_PATHS } from "./openapi-parts.js";
import type { Answer, Mounted } from "./route.js";
import { ROUTES } from "./routes.js";

const ErrorBody = z.object({ error: z.object({ code: z.enum(Object.keys(ERROR_STATUS)), message: z.string() }) });

const SessionChange = z.discriminatedUnion("type", [
  z.object({ type: z.literal("ready") }),
  z.object({ type: z.literal("changed"), session: views.Session }),
  z.object({ type: z.literal("deleted"), id: z.string() }),
]);

const ChatChunk = z.looseObject({ type: z.string() }).describe("A chunk of the AI SDK's UI message stream, version 1");

const EVENTS = { session: "SessionEvent", changes: "SessionChange", chat: "ChatChunk" };

function pascal(name: string): string {
  return name.replace(/(?:^|_)(\w)/g, (_all, letter: string) => letter.toUpperCase());
}

/** The schemas that the document names. */
class Components {
  readonly #registry = z.registry<{ id: string }>();

  constructor() {
    // Followers never get the `state` that some entries carry in the store.
    const entries = Entry.options.map((entry: z.ZodObject) => {
      const { state: _state, ...shape } = entry.shape;
      return [`${pascal((shape.type as z.ZodLiteral<string>).value)}Entry`, z.object(shape)] as const;
    });
    const SessionEvent = z.union([
      ...entries.map(([, schema]) => schema),
      views.DeltaItem,
      views.ProgressItem,
      views.CaughtUp,
    ]);
    const shared = { Address, Attachment, Checkpoint, Pending, ReplyPart, Schedule, Source, Todo, Usage, WorkspaceRef };
    const {
      ListSessions: _list,
      ListMessages: _messages,
      Compare: _compare,
      FindPaths: _paths,
      InDirectory: _in,
      ...bodies
    } = requests;
    const named = {
      ...bodies,
      ...comparisons,
      ...views,
      ...workspace,
      ...admin,
      ...shared,
      ErrorBody,
      SessionChange,
      SessionEvent,
      ChatChunk,
    };
    for (const [id, schema] of [...Object.entries(named), ...entries]) {
      if (schema instanceof z.ZodType) this.#registry.add(schema, { id });
    }
  }

  /** A schema with no name yet gets `fallback`. */
  refTo(schema: z.ZodType, fallback: string): Json {
    if (!this.#registry.has(schema)) this.#registry.add(schema, { id: fallback });
    return ref(this.#registry.get(schema)?.id ?? fallback);
  }

  schemas(): Json {
    const { schemas } = z.toJSONSchema(this.#registry, { io: "input", uri: (id) => `#/components/schemas/${id}` });
    return Object.fromEntries(Object.entries(schemas).map(([id, { $schema, $id, ...schema }]) => [id, schema]));
  }
}

function responseOf(answer: Answer, name: string, components: Components): Json {
  if (answer === null) return { description: "Done" };
  if (answer === "bytes") {
    const description = "The bytes. The `Perdure-Media-Type` header has their type";
    return { description, content: { "application/octet-stream": { schema: { type: "string", format: "binary" } } } };
  }
  if ("events" in answer) {
    const schema = ref(EVENTS[answer.events]);
    const description = "Server-sent events. The schema is that of each event's `data`";
    return { description, content: { "text/event-stream": { schema } } };
  }
  return { description: "Done", ...json(components.refTo(answer instanceof z.ZodType ? answer : answer(), name)) };
}

function parametersOf({ path, query }: Mounted): Json[] {
  const inPath = [...path.matchAll(PATH_PARAMETER)].map(([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: name === "seq" ? "integer" : "string" },
    description: name === "id" ? "A session's id, its name, or a unique prefix of the id's random part" : undefined,
  }));
  const { properties = {}, required = [] } = query ? z.toJSONSchema(query, { io: "input" }) : {};
  const inQuery = Object.entries(properties).map(([name, schema]) => ({
    name,
    in: "query",
    required: required.includes(name),
    schema,
  }));
  return [...inPath, ...inQuery];
}

function operationOf(route: Mounted, components: Components): Json {
  const { id, tag, summary, body } = route;
  const answers = Object.entries(route.answers).map(([status, answer]) => [
    status,
    responseOf(answer, `${pascal(id)}Result`, components),
  ]);
  return {
    operationId: id,
    summary,
    description: route.adminOnly ? "Only for the admin." : undefined,
    tags: [tag],
    parameters: parametersOf(route),
    requestBody: body && {
      required: !body.safeParse({}).success,
      ...json(components.refTo(body, `${pascal(id)}Request`)),
    },
    responses: { ...Object.fromEntries(answers), default: ERROR_RESPONSE },
  };
}

/** Describes the routes of a gateway with a store, or of a stateless one. */
export function openApiDocument(stored: boolean): object {
  const head = { openapi: "3.1.0", info: { title: "Perdure", version: "1" } };
  const openAi = openAiRoutes(stored).getOpenAPI31Document(head);
  const components = new Components();
  const paths: Record<string, Json> = { ...PROBE_PATHS, ...(stored && STORED_PATHS) };
  for (const route of stored ? ROUTES : []) {
    const path = route.path.replace(PATH_PARAMETER, "{$1}");
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route, components) };
  }
  return {
    ...head,
    security: [{ bearer: [] }],
    paths: { ...paths, ...openAi.paths },
    components: {
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
      responses: { Error: { description: "A refusal or a failure", ...json(ref("ErrorBody")) } },
      schemas: { ...openAi.components?.schemas, ...components.schemas() },
    },
  };
}
