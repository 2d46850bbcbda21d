import { z } from "zod";
import { Status } from "../../api/views.js";
import { Seq } from "../../session/format/content.js";
import { Pending } from "../../session/format/state.js";
import { type Mounted, routesUnder } from "../route.js";
import { ChatRequest, HistoryQuery, UiMessage } from "./protocol.js";

const route = routesUnder("useChat");
const handlers = (): Promise<typeof import("./handlers.js")> => import("./handlers.js");

/** The routes of the AI SDK's `useChat`. A chat's id is its session's name. */
export const USE_CHAT_ROUTES: readonly Mounted[] = [
  route("chat", "POST", "/v1/chat", {
    summary: "Send a chat's last message or approvals, and stream the answer until it is whole or waits",
    body: ChatRequest,
    answers: { 200: { events: "chat" } },
    handle: async (call) => (await handlers()).chat(call),
  }),
  route("resumeChat", "GET", "/v1/chat/:chatId/stream", {
    summary: "Stream the answer that is under way from its start, or 204 when there is none",
    answers: { 200: { events: "chat" }, 204: null },
    handle: async (call) => (await (await handlers()).resume(call)) ?? new Response(null, { status: 204 }),
  }),
  route("chatHistory", "GET", "/v1/chat/:chatId", {
    summary: "Read the newest `limit` turns as UI messages. Pass `next` as `before` for older ones",
    query: HistoryQuery,
    answers: {
      200: () =>
        z.object({ messages: z.array(UiMessage), next: Seq.nullable(), status: Status, pending: z.array(Pending) }),
    },
    handle: async (call) => (await handlers()).history(call),
  }),
  route("stopChat", "POST", "/v1/chat/:chatId/stop", {
    summary: "Stop the run that is under way. Closing a stream does not",
    answers: { 204: null },
    handle: async (call) => (await handlers()).stop(call),
  }),
];
