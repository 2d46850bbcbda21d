import { resolve } from "node:path";
import type { SessionUpdate, ToolCall, ToolCallContent } from "@agentclientprotocol/sdk";
import { applyPatch, parsePatch, reversePatch } from "diff";
import { argumentsBesidePreview } from "../api/approval.js";
import { ACCEPT_PLAN, planIn } from "../api/modes.js";
import { elapsedText } from "../api/progress.js";
import type { Call, Message, ProgressItem } from "../api/views.js";
import { fenced, oneLine } from "../base/text.js";
import type { Todo } from "../session/format/content.js";
import type { Pending } from "../session/format/state.js";
import { displayOf } from "../tools/builtin.js";

const TITLE_LENGTH = 120;

export function chunk(from: "user_message" | "agent_message" | "agent_thought", text: string): SessionUpdate {
  return { sessionUpdate: `${from}_chunk`, content: { type: "text", text } };
}

/** Editors read text as Markdown, and output must stay as it is. */
function verbatim(text: string): ToolCallContent {
  return { type: "content", content: { type: "text", text: fenced(text.trimEnd()) } };
}

function toolCallOf({ id, name, args }: Pick<Call, "id" | "name" | "args">, workspace: string): ToolCall {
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

/** The text that a diff of one file turns into `newText`, since editors draw their own diff from the two. */
function textBefore(newText: string, diff: string): string | undefined {
  try {
    const [patch] = parsePatch(diff);
    const before = patch && applyPatch(newText, reversePatch(patch));
    return typeof before === "string" ? before : undefined;
  } catch {
    // Masking can change the lines of a diff. It is then shown as text.
    return undefined;
  }
}

/** A title is cut short and an editor may hide `rawInput`, so the content has all that a person allows. */
export function approvalOf(id: string, pending: Pending, workspace: string): ToolCall {
  const { tool, args, preview } = pending;
  const call = toolCallOf({ id, name: tool, args }, workspace);
  const plan = planIn(pending);
  if (plan !== undefined) {
    const content = [plan, preview?.note ?? ""].map(
      (text) => ({ type: "content", content: { type: "text", text } }) as const,
    );
    return { ...call, title: ACCEPT_PLAN, kind: "switch_mode", content };
  }
  const { command, file, rest } = displayOf(tool, argumentsBesidePreview(pending));
  const [change] = call.content ?? [];
  const others = Object.entries(rest).filter(([, value]) => !change || value !== file);
  const texts = [command, others.length > 0 && JSON.stringify(Object.fromEntries(others), null, 2), preview?.note];
  const content = texts.flatMap((text) => (text ? [verbatim(text)] : []));
  if (preview?.diff === undefined) return { ...call, content: [...(call.content ?? []), ...content] };
  if (change?.type === "diff") {
    const newText = change.newText.replaceAll("\r\n", "\n");
    const oldText = textBefore(newText, preview.diff);
    if (oldText !== undefined) return { ...call, content: [{ ...change, oldText, newText }, ...content] };
  }
  return { ...call, content: [...content, verbatim(preview.diff)] };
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

/** The content is replaced, and at the end the result takes its place. An edit keeps its diff. */
export function progressOf({ call, elapsedMs, output, step }: ProgressItem, name: string | undefined): SessionUpdate[] {
  if (call === null || displayOf(name ?? "").kind === "edit") return [];
  const text = [step ?? output, `[${elapsedText(elapsedMs)}]`].filter(Boolean).join("\n");
  return [{ sessionUpdate: "tool_call_update", toolCallId: call, status: "in_progress", content: [verbatim(text)] }];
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
