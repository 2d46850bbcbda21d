import { z } from "zod";
import type { Session } from "../../api/views.js";
import { checkSizes } from "../../runtime/completion/transcript.js";
import type { Host } from "../../runtime/host.js";
import { unixTime } from "./backend.js";
import { Metadata } from "./fields.js";
import { callsIn, historyEvents } from "./history.js";
import { type App, bodyOf, route } from "./http.js";
import { conversationId } from "./ids.js";
import { findConversation } from "./response-log.js";
import { Item, transcriptOf } from "./response-request.js";

const TOPIC = "openai.conversation";
const Stored = z.object({ version: z.literal(1), metadata: Metadata });

const NewConversation = z.strictObject({ items: z.array(Item).nullish(), metadata: Metadata.nullish() });
const Conversation = z
  .object({ id: z.string(), object: z.literal("conversation"), created_at: z.number(), metadata: Metadata })
  .meta({ id: "Conversation" });
const Deleted = z.object({ id: z.string(), object: z.literal("conversation.deleted"), deleted: z.literal(true) });

async function viewOf(host: Host, { id, createdAt }: Session): Promise<z.infer<typeof Conversation>> {
  const [first] = await host.entries(id, { limit: 1, types: ["annotated"] });
  const stored = first?.type === "annotated" && first.topic === TOPIC ? Stored.safeParse(first.data).data : undefined;
  const created_at = unixTime(Date.parse(createdAt));
  return { id: conversationId(id), object: "conversation", created_at, metadata: stored?.metadata ?? {} };
}

/** A conversation is a session under another id. */
export function conversationRoutes(app: App, host: Host): void {
  const create = { path: "/v1/conversations", summary: "Create a conversation", body: NewConversation };
  route(app, { method: "post", ...create, answer: Conversation }, async (c) => {
    const { items, metadata } = await bodyOf(c, NewConversation);
    const messages = transcriptOf(items ?? []);
    checkSizes(messages, host.settings.limits);
    const events = await historyEvents(host, messages, new Map(callsIn(messages)));
    if (metadata) events.unshift({ type: "annotated", topic: TOPIC, data: { version: 1, metadata } });
    const session = await host.sessions(c.get("owner")).create();
    if (events.length > 0) await host.record(session.id, events);
    return c.json(await viewOf(host, session));
  });
  const path = "/v1/conversations/{conversation}";
  route(app, { method: "get", path, summary: "Retrieve a conversation", answer: Conversation }, async (c) =>
    c.json(await viewOf(host, await findConversation(host, c.get("owner"), c.req.param("conversation") ?? ""))),
  );
  route(
    app,
    { method: "delete", path, summary: "Delete a conversation and its session", answer: Deleted },
    async (c) => {
      const { id } = await findConversation(host, c.get("owner"), c.req.param("conversation") ?? "");
      await host.sessions(c.get("owner")).delete(id);
      return c.json({ id: conversationId(id), object: "conversation.deleted", deleted: true });
    },
  );
}
