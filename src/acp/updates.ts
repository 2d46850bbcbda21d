import { resolve } from "node:path";
import type { SessionUpdate, ToolCall, ToolCallContent } from "@agentclientprotocol/sdk";
import type { Call, Message } from "../api/views.js";
import { fenced, oneLine } from "../base/text.js";
import type { Todo } from "../session/format/content.js";
import { displayOf } from "../tools/builtin.js";

const TITLE_LENGTH = 120;

export function chunk(from: "user_message" | "agent_message" | "agent_thought", text: string): SessionUpdate {
  return { sessionUpdate: `${from}_chunk`, content: { type: "text", text } };
}

/** Editors read text as Markdown, and output must stay as it is. */
function verbatim(text: string): ToolCallContent {
  return { type: "content", content: { type: "text", text: fenced(text.trimEnd()) } };
}

export function toolCallOf({ id, name, args }: Pick<Call, "id" | "name" | "args">, workspace: string): ToolCall {
  const { kind = "other", subject, command, file, change } = displayOf(name, args);
  const about = [subject, args.command, args.pattern, args.path, args.url, args.query, args.name, args.prompt].find(
    (value) => typeof value === "string",
  );
  const title = oneLine(command && command === subject ? command : `${name} ${about ?? ""}`, TITLE_LENGTH);
  const call: ToolCall = { toolCallId: id, title, name, kind, status: "pending", rawInput: args };
  if (file === undefined) return call;
  const path = resolve(workspace, file);
  const content: ToolCallContent[] = change ? [{ type: "diff", path, ...change, oldText: change.oldText ?? null }] : [];
  return { ...call, locations: [{ path }], content };
}

/** A change that worked keeps its diff, which says more than its output. */
export function resultOf(
  { id, status, output }: Pick<Call, "id" | "status" | "output">,
  name: string | undefined,
): SessionUpdate {
  const showsDiff = status === "ok" && displayOf(name ?? "").kind === "edit";
  return {
    sessionUpdate: "tool_call_update",
    toolCallId: id,
    status: status === "ok" ? "completed" : "failed",
    ...(!showsDiff && { content: [verbatim(output)] }),
  };
}

export function planOf(todos: readonly Todo[]): SessionUpdate {
  return {
    sessionUpdate: "plan",
    entries: todos.map(({ text, status }) => ({
      content: text,
      priority: "medium",
      status: status === "done" ? "completed" : status,
    })),
  };
}

/** The protocol has only the two speakers, so a notice is set apart as a quotation. */
function noticeOf(text: string): SessionUpdate {
  return chunk("agent_message", `\n\n${text.replace(/^/gm, "> ")}\n\n`);
}

export function updatesOf(
  { role, text, reasoning, calls = [], attachments = [] }: Message,
  workspace: string,
): SessionUpdate[] {
  if (role === "user") return [chunk("user_message", [text, ...attachments.map(({ name }) => `[${name}]`)].join("\n"))];
  if (role === "summary") return [noticeOf("Earlier turns were summarised for the model.")];
  if (role === "notice") return [noticeOf(text)];
  return [
    ...(reasoning ? [chunk("agent_thought", reasoning)] : []),
    ...(text ? [chunk("agent_message", text)] : []),
    ...calls.flatMap((call): SessionUpdate[] => [
      { sessionUpdate: "tool_call", ...toolCallOf(call, workspace) },
      ...(call.status === "pending" ? [] : [resultOf(call, call.name)]),
    ]),
  ];
}
