import { z } from "zod";
import { Outage } from "../../api/views.js";
import { type Finish, JsonObject, ToolSpec, type Usage } from "../../session/format/content.js";

const Call = { id: z.string(), name: z.string(), arguments: z.string() };

export const OutputItem = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("message"),
    id: z.string(),
    role: z.literal("assistant"),
    status: z.enum(["in_progress", "completed", "incomplete"]),
    content: z.array(z.object({ type: z.literal("output_text"), text: z.string(), annotations: z.array(JsonObject) })),
  }),
  z.object({ type: z.literal("function_call"), ...Call, call_id: z.string(), status: z.string() }),
  z.object({
    type: z.literal("mcp_call"),
    ...Call,
    server_label: z.string(),
    status: z.string(),
    output: z.string().nullable(),
    error: z.string().nullable(),
  }),
  z.object({ type: z.literal("mcp_approval_request"), ...Call, server_label: z.string() }),
]);
export type OutputItem = z.infer<typeof OutputItem>;
export type MessageItem = Extract<OutputItem, { type: "message" }>;

/** What a request sets for its own run only. */
export const Setup = z.object({ instructions: z.string().nullable(), tools: z.array(ToolSpec) });
export type Setup = z.infer<typeof Setup>;

/** What is known of a response from its start. */
export const Heading = z.object({
  id: z.string(),
  created_at: z.number(),
  model: z.string(),
  store: z.boolean(),
  background: z.boolean(),
  previous_response_id: z.string().nullable(),
  conversation: z.object({ id: z.string() }).nullable(),
  metadata: z.record(z.string(), z.string()),
  ...Setup.shape,
});
export type Heading = z.infer<typeof Heading>;

const Ending = z.object({
  status: z.enum(["in_progress", "completed", "incomplete", "failed", "cancelled"]),
  error: z.object({ code: z.string(), message: z.string() }).nullable(),
  incomplete_details: z.object({ reason: z.string() }).nullable(),
});
export type Ending = z.infer<typeof Ending>;

export const ResponseObject = z
  .looseObject({
    ...Heading.shape,
    ...Ending.shape,
    object: z.literal("response"),
    output: z.array(OutputItem),
    usage: JsonObject.nullable(),
    /** Perdure's own: what a response that is in progress is waiting for. */
    outage: Outage.omit({ tries: true }).optional(),
  })
  .meta({ id: "Response" });
export type ResponseObject = z.infer<typeof ResponseObject>;

/** How a response grows. `dropped` takes back the text since the last item, because the model is asked again. */
export type Progress =
  | { type: "text"; text: string }
  | { type: "dropped" }
  | { type: "item"; item: OutputItem }
  | { type: "state"; response: ResponseObject };

export function ending(status: Ending["status"], error?: string): Ending {
  return {
    status,
    error: error === undefined ? null : { code: "server_error", message: error },
    incomplete_details: null,
  };
}

export function endingAfter(finish: Finish): Ending {
  if (finish !== "length" && finish !== "filtered") return ending("completed");
  return {
    ...ending("incomplete"),
    incomplete_details: { reason: finish === "length" ? "max_output_tokens" : "content_filter" },
  };
}

export function itemId(prefix: string, response: string, position: number): string {
  return `${prefix}_${response.slice("resp_".length)}_${position}`;
}

export function messageItem(id: string, text: string): MessageItem {
  const content = [{ type: "output_text" as const, text, annotations: [] }];
  return { type: "message", id, role: "assistant", status: "completed", content };
}

export function responseObject(
  heading: Heading,
  end: Ending,
  output: OutputItem[],
  usage: Usage | undefined,
): ResponseObject {
  return {
    object: "response",
    ...heading,
    ...end,
    tools: heading.tools.map((tool) => ({ type: "function", ...tool, strict: false })),
    tool_choice: "auto",
    parallel_tool_calls: true,
    temperature: null,
    top_p: null,
    output,
    usage: usage
      ? {
          input_tokens: usage.input,
          input_tokens_details: { cached_tokens: usage.cacheRead },
          output_tokens: usage.output,
          output_tokens_details: { reasoning_tokens: 0 },
          total_tokens: usage.input + usage.output,
        }
      : null,
  };
}
