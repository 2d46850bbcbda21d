import type {
  JSONObject,
  LanguageModelV3CallOptions,
  LanguageModelV3FilePart,
  LanguageModelV3FunctionTool,
  LanguageModelV3Message,
  LanguageModelV3ToolResultOutput,
} from "@ai-sdk/provider";

// The body of a Chat Completions request. A call's `providerOptions.chat` holds more fields for it. A message's may hold
// `cache_control`, which goes on its last part, and `reasoning_details`.

export type ReasoningField = "reasoning" | "reasoning_content";
type Message<Role> = Extract<LanguageModelV3Message, { role: Role }>;
type Content = string | object[];

function filePart({ data, mediaType, filename }: LanguageModelV3FilePart): object {
  const base64 = data instanceof Uint8Array ? Buffer.from(data).toString("base64") : data;
  const url = base64 instanceof URL ? base64.href : `data:${mediaType};base64,${base64}`;
  if (mediaType.startsWith("image/")) return { type: "image_url", image_url: { url } };
  if (mediaType !== "application/pdf") throw new Error(`Chat Completions takes no file of the media type ${mediaType}`);
  return { type: "file", file: { filename: filename ?? "document.pdf", file_data: url } };
}

/** Text-only servers take a string, and refuse a list of parts. */
function userContent({ content }: Message<"user">): Content {
  const texts = content.flatMap((part) => (part.type === "text" ? [part.text] : []));
  if (texts.length === content.length) return texts.join("\n");
  return content.map((part) => (part.type === "text" ? { type: "text", text: part.text } : filePart(part)));
}

function resultText(output: LanguageModelV3ToolResultOutput): string {
  if (output.type === "execution-denied") return output.reason ?? "The call was denied.";
  return typeof output.value === "string" ? output.value : JSON.stringify(output.value);
}

function assistant({ content, providerOptions }: Message<"assistant">, field: ReasoningField): object {
  const joined = (type: "text" | "reasoning"): string =>
    content.map((part) => (part.type === type ? part.text : "")).join("");
  const calls = content.flatMap((part) => {
    if (part.type !== "tool-call") return [];
    const signature = part.providerOptions?.google?.thoughtSignature;
    return {
      id: part.toolCallId,
      type: "function",
      function: { name: part.toolName, arguments: JSON.stringify(part.input) },
      extra_content: signature ? { google: { thought_signature: signature } } : undefined,
    };
  });
  return {
    role: "assistant",
    content: joined("text") || (calls.length > 0 ? null : ""),
    [field]: joined("reasoning") || undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
    reasoning_details: providerOptions?.chat?.reasoning_details,
  };
}

function wireMessages(message: LanguageModelV3Message, field: ReasoningField): object[] {
  const cache_control = message.providerOptions?.chat?.cache_control;
  const marked = (content: Content): Content => {
    if (!cache_control) return content;
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
    return parts.with(-1, { ...parts.at(-1), cache_control });
  };
  if (message.role === "assistant") return [assistant(message, field)];
  if (message.role === "system") return [{ role: "system", content: marked(message.content) }];
  if (message.role === "user") return [{ role: "user", content: marked(userContent(message)) }];
  const results = message.content.filter((part) => part.type === "tool-result");
  return results.map(({ toolCallId, output }, at) => ({
    role: "tool",
    tool_call_id: toolCallId,
    content: at === results.length - 1 ? marked(resultText(output)) : resultText(output),
  }));
}

function wireTool({ name, description, inputSchema }: LanguageModelV3FunctionTool): object[] {
  return [{ type: "function", function: { name, description, parameters: inputSchema } }];
}

function wireFormat({ responseFormat: format }: LanguageModelV3CallOptions): object | undefined {
  if (format?.type !== "json") return undefined;
  const { schema, name = "response", description } = format;
  return schema
    ? { type: "json_schema", json_schema: { name, description, schema, strict: true } }
    : { type: "json_object" };
}

/** Writes the requests to one model. Its messages and tools never change, so each becomes JSON once. */
export class ChatRequests {
  #written = new WeakMap<object, string>();

  constructor(
    private readonly model: string,
    private field: ReasoningField,
  ) {}

  /** A server reads reasoning from the field in which it writes it. */
  readonly useField = (field: ReasoningField): void => {
    if (field !== this.field) this.#written = new WeakMap();
    this.field = field;
  };

  bodyOf(call: LanguageModelV3CallOptions): string {
    const tools = (call.tools ?? []).filter((tool) => tool.type === "function");
    const choice = tools.length > 0 ? call.toolChoice : undefined;
    const own: JSONObject | undefined = call.providerOptions?.chat;
    const fields = JSON.stringify({
      model: this.model,
      stream: true,
      stream_options: { include_usage: true },
      max_tokens: call.maxOutputTokens,
      temperature: call.temperature,
      top_p: call.topP,
      frequency_penalty: call.frequencyPenalty,
      presence_penalty: call.presencePenalty,
      stop: call.stopSequences,
      seed: call.seed,
      response_format: wireFormat(call),
      tool_choice: choice?.type === "tool" ? { type: "function", function: { name: choice.toolName } } : choice?.type,
      ...own,
    });
    const messages = this.#list(call.prompt, (message) => wireMessages(message, this.field));
    const offered = tools.length > 0 ? `,"tools":[${this.#list(tools, wireTool)}]` : "";
    return `${fields.slice(0, -1)},"messages":[${messages}]${offered}}`;
  }

  #list<Item extends object>(items: readonly Item[], toWire: (item: Item) => object[]): string {
    const texts: string[] = [];
    for (const item of items) {
      let text = this.#written.get(item);
      if (text === undefined) {
        text = JSON.stringify(toWire(item)).slice(1, -1);
        this.#written.set(item, text);
      }
      if (text !== "") texts.push(text);
    }
    return texts.join(",");
  }
}
