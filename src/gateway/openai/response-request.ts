import { z } from "zod";
import { type MessageOf, type Sampling, ToolName, type TranscriptMessage } from "../../api/completion.js";
import type { ToolSpec } from "../../session/format/content.js";
import { argsOf, attachmentOf, COMMON, DataUrl, FUNCTION, JSON_SCHEMA, only, unlessDefault } from "./fields.js";
import { formatOf, toolChoiceOf } from "./sampling.js";

const TextPart = z.object({ type: z.enum(["input_text", "output_text"]), text: z.string() });
const Part = z.discriminatedUnion("type", [
  TextPart,
  z.object({ type: z.literal("input_image"), image_url: DataUrl }),
  z.object({ type: z.literal("input_file"), file_data: DataUrl, filename: z.string().nullish() }),
]);

const Approval = z.object({
  type: z.literal("mcp_approval_response"),
  approval_request_id: z.string(),
  approve: z.boolean(),
  reason: z.string().nullish(),
});
export type Approval = z.infer<typeof Approval>;

/** Not strict: clients send back output items with every field that they gave them. */
export const Item = z.discriminatedUnion("type", [
  z
    .object({
      type: z.literal("message").optional(),
      role: z.enum(["user", "assistant", "system", "developer"]),
      content: z.union([z.string(), z.array(Part)]),
    })
    .refine(
      ({ role, content }) => role === "user" || typeof content === "string" || content.every((part) => "text" in part),
      "only a user's message can hold an image or a file",
    ),
  z.object({ type: z.literal("function_call"), call_id: z.string().min(1), name: ToolName, arguments: z.string() }),
  z.object({
    type: z.literal("function_call_output"),
    call_id: z.string(),
    output: z.union([z.string(), z.array(TextPart)]),
  }),
  z.object({
    type: z.literal("mcp_call"),
    name: z.string(),
    arguments: z.string(),
    output: z.string().nullish(),
    error: z.string().nullish(),
  }),
  z.object({ type: z.enum(["reasoning", "mcp_approval_request"]) }),
  Approval,
]);
export type Item = z.infer<typeof Item>;

const Format = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "json_object"]) }),
  z.object({ type: z.literal("json_schema"), ...JSON_SCHEMA }),
]);

export const ResponseRequest = z
  .strictObject({
    ...COMMON,
    model: COMMON.model.optional(),
    input: z.union([z.string(), z.array(Item)]),
    instructions: z.string().nullish(),
    previous_response_id: z.string().nullish(),
    conversation: z.union([z.string(), z.object({ id: z.string() })]).nullish(),
    store: z.boolean().nullish(),
    background: z.boolean().nullish(),
    tools: z.array(z.object({ type: z.literal("function"), ...FUNCTION })).nullish(),
    tool_choice: z
      .union([z.enum(["auto", "none", "required"]), z.object({ type: z.literal("function"), name: ToolName })])
      .nullish(),
    text: z.strictObject({ format: Format.nullish(), verbosity: only("medium") }).nullish(),
    max_output_tokens: z.int().positive().nullish(),
    truncation: z.enum(["auto", "disabled"]).nullish(),
    stream_options: only({}, { include_obfuscation: false }),
    include: only([], ["reasoning.encrypted_content"]),
    reasoning: only({}),
  })
  .meta({ id: "ResponseRequest" });
export type ResponseRequest = z.infer<typeof ResponseRequest>;

export function itemsOf({ input }: ResponseRequest): Item[] {
  return typeof input === "string" ? [{ role: "user", content: input }] : input;
}

function textIn(content: string | z.infer<typeof Part>[]): string {
  return typeof content === "string"
    ? content
    : content.flatMap((part) => ("text" in part ? [part.text] : [])).join("\n");
}

function messageOf(item: Item): TranscriptMessage | undefined {
  if (item.type === "function_call") {
    return {
      role: "assistant",
      text: "",
      calls: [{ id: item.call_id, name: item.name, args: argsOf(item.arguments) }],
    };
  }
  if (item.type === "function_call_output") return { role: "tool", call: item.call_id, text: textIn(item.output) };
  if (item.type === "mcp_call") {
    return {
      role: "assistant",
      text: `I called ${item.name} ${item.arguments}, which gave:\n${item.output ?? item.error ?? ""}`,
    };
  }
  if (!("role" in item)) return undefined;
  const text = textIn(item.content);
  if (item.role !== "user") return { role: item.role === "assistant" ? "assistant" : "system", text };
  const attachments = (typeof item.content === "string" ? [] : item.content).flatMap((part) => {
    if (part.type === "input_image") return [attachmentOf(part.image_url)];
    return part.type === "input_file" ? [attachmentOf(part.file_data, part.filename)] : [];
  });
  return { role: "user", text, attachments };
}

/** A reply arrives as one item for its text and one for each call. */
export function transcriptOf(items: readonly Item[]): TranscriptMessage[] {
  const messages: TranscriptMessage[] = [];
  let reply: Required<MessageOf<"assistant">> | undefined;
  for (const message of items.flatMap((item) => messageOf(item) ?? [])) {
    if (message.role !== "assistant") {
      reply = undefined;
      messages.push(message);
    } else if (reply) {
      reply.text += reply.text && message.text ? `\n\n${message.text}` : message.text;
      reply.calls.push(...(message.calls ?? []));
    } else {
      reply = { calls: [], ...message };
      messages.push(reply);
    }
  }
  return messages;
}

/** Each choice under the name that the caller gave it. */
export const SAMPLING_PARAMS = {
  temperature: "temperature",
  topP: "top_p",
  maxOutputTokens: "max_output_tokens",
  responseFormat: "text.format",
  toolChoice: "tool_choice",
} as const;

export function samplingOf(
  request: ResponseRequest,
  tools: readonly ToolSpec[],
): Pick<Sampling, keyof typeof SAMPLING_PARAMS> {
  return {
    temperature: unlessDefault(request.temperature, 1),
    topP: unlessDefault(request.top_p, 1),
    maxOutputTokens: request.max_output_tokens ?? undefined,
    responseFormat: formatOf(request.text?.format),
    toolChoice: toolChoiceOf(request.tool_choice, tools),
  };
}
