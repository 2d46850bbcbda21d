import { z } from "zod";
import { checkSizes } from "../../api/completion.js";
import type { LocalSessions } from "../../api/local-sessions.js";
import type { Session } from "../../api/views.js";
import { unixTime } from "./backend.js";
import { Metadata } from "./fields.js";
import { callsIn, historyOf } from "./history.js";
import { type App, route } from "./http.js";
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

async function viewOf(sessions: LocalSessions, { id, createdAt }: Session): Promise<z.infer<typeof Conversation>> {
  const [first] = await sessions.entries(id, { limit: 1, types: ["annotated"] });
  const stored = first?.type === "annotated" && first.topic === TOPIC ? Stored.safeParse(first.data).data : undefined;
  const created_at = unixTime(Date.parse(createdAt));
  return { id: conversationId(id), object: "conversation", created_at, metadata: stored?.metadata ?? {} };
}

/** A conversation is a session under another id. */
export function conversationRoutes(app: App<LocalSessions>): void {
  route(app, "post", "/v1/conversations", {
    summary: "Create a conversation",
    body: NewConversation,
    answer: Conversation,
    async handle({ sessions, settings }, { body: { items, metadata } }) {
      const messages = transcriptOf(items ?? []);
      checkSizes(messages, settings.limits);
      const history = historyOf(messages, new Map(callsIn(messages)));
      const annotation = metadata ? { topic: TOPIC, data: { version: 1, metadata } } : undefined;
      const session = await sessions.create();
      if (annotation || history.length > 0) await sessions.submit(session.id, async () => ({ annotation, history }));
      return viewOf(sessions, session);
    },
  });
  route(app, "get", "/v1/conversations/{conversation}", {
    summary: "Retrieve a conversation",
    answer: Conversation,
    handle: async ({ sessions }, { id }) => viewOf(sessions, await findConversation(sessions, id)),
  });
  route(app, "delete", "/v1/conversations/{conversation}", {
    summary: "Delete a conversation and its session",
    answer: Deleted,
    async handle({ sessions }, { id }) {
      await sessions.delete((await findConversation(sessions, id)).id);
      return { id, object: "conversation.deleted", deleted: true };
    },
  });
}
