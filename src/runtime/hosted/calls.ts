import { relative, resolve } from "node:path";
import type { ContentBlock, ToolCallContent, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { createPatch } from "diff";
import { isObject } from "../../base/json.js";
import type { JsonObject } from "../../session/format/content.js";
import { quote } from "../../workspace/shell/script.js";
import { isWithin } from "../../workspace/snapshots/raw-path.js";
import { APPROVAL } from "./tools.js";

// How the protocol's calls read in our log.

type Diff = Extract<ToolCallContent, { type: "diff" }>;
const DIFF_MS = 1000;

export function textOfBlock(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource") return "text" in block.resource ? block.resource.text : `[${block.resource.uri}]`;
  return block.type === "resource_link" ? `[${block.uri}]` : `[${block.mimeType}]`;
}

function commandOf(given: unknown): string | undefined {
  if (!Array.isArray(given)) return typeof given === "string" ? given : undefined;
  const words = given.map(String);
  const isWrapped =
    words.length === 3 && /^(\/usr)?(\/bin\/)?(ba|z)?sh$/.test(words[0] ?? "") && /^-l?c$/.test(words[1] ?? "");
  return isWrapped ? words[2] : words.map((word) => (/^[\w./=-]+$/.test(word) ? word : quote(word))).join(" ");
}

function patchOf({ path, oldText, newText }: Diff): string {
  return createPatch(path, oldText ?? "", newText, undefined, undefined, { timeout: DIFF_MS }) ?? newText;
}

/** A call gets a built-in tool's name only when that tool's rules fit it. */
export function describeCall(call: ToolCallUpdate, root: string): { name: string; args: JsonObject } {
  // The model writes the input, and must not be able to say that its call needs no approval.
  const { [APPROVAL]: claimed, ...given } = isObject(call.rawInput) ? call.rawInput : {};
  const input = claimed === undefined ? given : { ...given, [`input.${APPROVAL}`]: claimed };
  const title = call.title ?? call.name ?? "";
  const diffs = (call.content ?? []).filter((item) => item.type === "diff");
  const paths = [...diffs, ...(call.locations ?? [])].map(({ path }) => resolve(root, path));
  const path = paths[0] !== undefined && paths.every((each) => isWithin(root, each)) && relative(root, paths[0]);
  const command = commandOf(input.command ?? input.cmd);
  const [diff] = diffs;
  if (call.kind === "execute" && command !== undefined) return { name: "shell", args: { ...input, command } };
  if (call.kind === "edit" && path && diff && diffs.length === 1) {
    const { oldText, newText } = diff;
    const all = input.replace_all === true && { replaceAll: true };
    return oldText
      ? { name: "edit", args: { path, oldText, newText, ...all } }
      : { name: "write", args: { path, content: newText } };
  }
  if (call.kind === "read" && path && command === undefined) return { name: "read", args: { path } };
  if (call.kind === "fetch" && typeof input.url === "string") return { name: "fetch", args: input };
  if (call.kind === "search" && command === undefined) return { name: "search", args: { ...input, title } };
  return { name: "other", args: { ...input, title, ...(diff && { diff: diffs.map(patchOf).join("") }) } };
}

export function outputOf({ content, rawOutput }: ToolCallUpdate): string {
  const texts = (content ?? []).flatMap((item) => (item.type === "content" ? textOfBlock(item.content) : []));
  if (typeof rawOutput === "string") return rawOutput;
  if (texts.length > 0 || rawOutput === undefined || rawOutput === null) return texts.join("\n");
  const plain = isObject(rawOutput) && (rawOutput.formatted_output ?? rawOutput.output);
  return typeof plain === "string" ? plain : JSON.stringify(rawOutput);
}

/** Equal for two calls that do the same. A model words its description anew each time. */
export function identityOf(name: string, { description: _description, ...args }: JsonObject): string {
  const same = name === "shell" ? Object.entries(args).filter(([field]) => !/(_id|Id|^reason)$/.test(field)) : args;
  return JSON.stringify([name, same]);
}
