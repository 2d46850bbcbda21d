import type { LanguageModelV3Message, LanguageModelV3Prompt, LanguageModelV3ToolResultOutput } from "@ai-sdk/provider";
import { fenced } from "../base/text.js";
import { type CallPart, NO_USAGE } from "../session/format/content.js";
import { CONNECT_ADVICE } from "./advice.js";
import type { Model, ModelOutcome, ModelRequest } from "./model.js";

const WHAT = "This is Perdure's offline stand-in, not a language model.";
const HOW = "It runs each line of a message that starts with `$ ` in the shell, such as `$ ls`.";
const NO_SHELL = "It would run lines that start with `$ `, but the shell tool is not available here.";

/** Notices and summaries may quote commands, so only what a person wrote counts. */
function commandsIn(message: LanguageModelV3Message): string[] {
  if (message.role !== "user") return [];
  const [first] = message.content;
  if (first?.type !== "text" || first.text.startsWith("<perdure ")) return [];
  const lines = first.text.replace(/^\uFEFF/, "").split(/\r?\n/);
  return lines.filter((line) => line.startsWith("$ ") && line.trim() !== "$").map((line) => line.slice(2).trim());
}

function textOfOutput(output: LanguageModelV3ToolResultOutput): string {
  if (output.type === "execution-denied") return output.reason ?? "denied";
  if (output.type === "content") return output.value.map((part) => (part.type === "text" ? part.text : "")).join("\n");
  return typeof output.value === "string" ? output.value : JSON.stringify(output.value);
}

/** One block for each call of the last reply, which `recent` starts with. */
function reports(recent: LanguageModelV3Prompt): string[] {
  const commands = new Map<string, string>();
  const blocks: string[] = [];
  for (const { content } of recent) {
    for (const part of typeof content === "string" ? [] : content) {
      if (part.type === "tool-call") {
        const { command } = part.input as { command?: unknown };
        commands.set(part.toolCallId, typeof command === "string" ? `$ ${command}` : part.toolName);
      } else if (part.type === "tool-result") {
        blocks.push(
          fenced(`${commands.get(part.toolCallId) ?? part.toolName}\n${textOfOutput(part.output).trimEnd()}`),
        );
      }
    }
  }
  return blocks;
}

async function generate({ prompt, tools, signal, onDelta }: ModelRequest): Promise<ModelOutcome> {
  if (signal.aborted) return { kind: "aborted", text: "" };
  const lastReply = prompt.findLastIndex((message) => message.role === "assistant");
  const recent = prompt.slice(Math.max(0, lastReply));
  const hasShell = tools.some((tool) => tool.name === "shell");
  const calls = (hasShell ? recent.flatMap(commandsIn) : []).map(
    (command, at): CallPart => ({
      type: "call",
      nativeId: `offline_${prompt.length}_${at}`,
      name: "shell",
      args: { command },
    }),
  );
  const blocks = reports(recent);
  if (calls.length === 0)
    blocks.push(...(blocks.length > 0 ? [WHAT] : [`${WHAT} ${hasShell ? HOW : NO_SHELL}`, CONNECT_ADVICE]));
  const text = blocks.join("\n\n");
  if (text !== "") onDelta?.({ kind: "text", text });
  const parts = text === "" ? calls : [{ type: "text" as const, text }, ...calls];
  return { kind: "reply", parts, finish: calls.length > 0 ? "calls" : "stop", usage: NO_USAGE };
}

/** Lets everything be tried without a key. */
export function offlineModel(window = 200_000): Model {
  return {
    id: "offline",
    window,
    maxOutput: Math.min(Math.ceil(window / 8), 8192),
    priced: true,
    accepts: () => false,
    generate,
  };
}
