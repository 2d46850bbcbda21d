import { z } from "zod";
import { type JsonObject, Seq } from "../../session/format/content.js";

// What the AI SDK's `useChat` sends and reads: UI messages, and version 1 of their stream.

export type TextKind = "text" | "reasoning";

export type Chunk =
  | { type: "start"; messageId: string }
  | { type: "start-step" | "finish-step" | "abort" }
  | { type: `${TextKind}-start` | `${TextKind}-end`; id: string }
  | { type: `${TextKind}-delta`; id: string; delta: string }
  | { type: "tool-input-available"; toolCallId: string; toolName: string; input: JsonObject }
  | { type: "tool-approval-request"; toolCallId: string; approvalId: string }
  | { type: "tool-output-available"; toolCallId: string; output: unknown }
  | { type: "tool-output-error"; toolCallId: string; errorText: string }
  | { type: "tool-output-denied"; toolCallId: string }
  | { type: "data-result" | "data-notice" | "data-error" | "data-waiting"; data: unknown }
  | { type: "error"; errorText: string }
  | { type: "finish"; finishReason: "stop" | "tool-calls" };

export const UiPart = z.looseObject({ type: z.string() });
export type UiPart = z.infer<typeof UiPart>;

export const UiMessage = z.looseObject({
  id: z.string().min(1).max(200),
  role: z.enum(["user", "assistant", "system"]),
  parts: z.array(UiPart),
});
export type UiMessage = z.infer<typeof UiMessage>;

export const ChatRequest = z.looseObject({
  id: z.string().describe("The session's name. It is made at the first message"),
  messages: z.array(z.unknown()).optional().describe("Only the last is read: the server has the history"),
  message: z.unknown().optional().describe("The last message alone, in place of `messages`"),
  trigger: z.enum(["submit-message", "regenerate-message"]).optional(),
  messageId: z.string().nullish(),
  agent: z.string().min(1).max(64).optional().describe("For a new session"),
  stopOnDisconnect: z.boolean().optional().describe("Cancel the run if the caller leaves before its end"),
});
export type ChatRequest = z.infer<typeof ChatRequest>;

export const HistoryQuery = z.object({ limit: z.number().int().min(1).max(1000).optional(), before: Seq.optional() });
export type HistoryQuery = z.infer<typeof HistoryQuery>;

const KEY = /^useChat:\d*:(.+)$/s;

/** An input's key holds the client's id for the message. One that is sent anew, after entry `again`, needs a new key. */
export function keyOfMessage(id: string, again?: number): string {
  return `useChat:${again ?? ""}:${id}`;
}

export function messageIdIn(key: string | undefined): string | undefined {
  return KEY.exec(key ?? "")?.[1];
}
