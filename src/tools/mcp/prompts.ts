import { messageOf, PerdureError } from "../../base/errors.js";
import { isObject } from "../../base/json.js";
import { wordsOf } from "../commands/command.js";
import { listOf, textOf } from "./content.js";
import type { ListedPrompt } from "./listing.js";
import type { ServerContext } from "./server-tool.js";

export function promptName(server: string, prompt: string): string {
  return `mcp__${server}__${prompt}`.replace(/[^\w.-]/g, "_");
}

export function hintOf(prompt: ListedPrompt): string {
  return prompt.arguments.map(({ name, required }) => (required ? `<${name}>` : `[${name}]`)).join(" ");
}

/** Arguments go in order, and the last takes the rest of the line. */
export function argumentsFor(prompt: ListedPrompt, typed: string): Record<string, string> {
  const { length } = prompt.arguments;
  const words = wordsOf(typed);
  const rest = length === 1 && words.length > 1 ? typed.trim() : words.slice(length - 1).join(" ");
  const given = prompt.arguments.map((argument, at) => ({ ...argument, value: at < length - 1 ? words[at] : rest }));
  const missing = given.find(({ required, value }) => required && !value);
  if (missing)
    throw new PerdureError("invalid", `The prompt ${prompt.name} needs ${missing.name}. Give ${hintOf(prompt)}.`);
  return Object.fromEntries(given.flatMap(({ name, value }) => (value ? [[name, value]] : [])));
}

/** The prompt's messages as the text of one. */
export async function promptText(
  { server, link, mask }: ServerContext,
  name: string,
  args: Record<string, string>,
): Promise<string> {
  const { signal } = new AbortController();
  try {
    const result = await (await link.connected(signal)).request("prompts/get", { name, arguments: args }, signal);
    const messages = listOf(result.messages).filter(isObject);
    const isDialogue = messages.some(({ role }) => role === "assistant");
    const texts = messages.map(({ role, content }) => {
      const text = listOf(content)
        .map((part) => textOf(part, []))
        .join("\n");
      return isDialogue ? `${role}: ${text}` : text;
    });
    if (!texts.some((text) => text.trim())) throw new Error("its prompt is empty");
    return mask(texts.join("\n\n"));
  } catch (error) {
    throw new PerdureError("unavailable", mask(`The MCP server "${server.name}" failed: ${messageOf(error)}`));
  }
}
