import type { SdkTool } from "../../api/agent-definition.js";
import { jsonSchemaOf, type Schema } from "../../api/schema.js";
import type { ToolCall } from "../../api/tool-definition.js";
import { messageOf, PerdureError } from "../../base/errors.js";
import type { JsonObject } from "../../session/format/content.js";
import type { Tool } from "../../tools/tool.js";
import { toolFrom } from "./custom-tool.js";

/** What the AI SDK's `jsonSchema()` and `zodSchema()` make. */
interface SdkSchema {
  jsonSchema: JsonObject | PromiseLike<JsonObject>;
  validate?(value: unknown): PromiseLike<{ success: true; value: unknown } | { success: false; error: unknown }>;
}

interface Fields {
  description?: unknown;
  inputSchema: Schema | SdkSchema | (() => SdkSchema);
  needsApproval?: unknown;
  execute?(input: unknown, options: object): unknown;
  toModelOutput?(call: object): { value?: unknown } | PromiseLike<{ value?: unknown }>;
}

export function isSdkTool(value: unknown): value is SdkTool {
  return "inputSchema" in Object(value);
}

async function inputOf({ inputSchema }: Fields): Promise<{ input: Schema; parameters: JsonObject | undefined }> {
  if ("~standard" in inputSchema) return { input: inputSchema, parameters: jsonSchemaOf(inputSchema) };
  const schema = typeof inputSchema === "function" ? inputSchema() : inputSchema;
  const validate: Schema["~standard"]["validate"] = async (value) => {
    const result = (await schema.validate?.(value)) ?? { success: true, value };
    return result.success ? { value: result.value } : { issues: [{ message: messageOf(result.error) }] };
  };
  return { input: { "~standard": { version: 1, vendor: "ai", validate } }, parameters: await schema.jsonSchema };
}

/** A tool that streams its progress yields its result last. */
async function finalValue(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>);
  return last;
}

/** It does not say what a crash means for it, so its outcome is then reported as unknown. */
export async function toolFromSdk(name: string, tool: Fields, warn: (message: string) => void): Promise<Tool> {
  const { description, execute, toModelOutput } = tool;
  if (!execute) throw new PerdureError("invalid", `The AI SDK tool ${name} has no execute function to run.`);
  const { input, parameters } = await inputOf(tool);
  if (!parameters) warn(`The input of ${name} gives no JSON Schema, so the model must guess its arguments.`);
  return toolFrom({
    name,
    description: (typeof description === "string" && description) || name,
    input,
    parameters,
    afterCrash: "report",
    // A function counts as always. `beforeTool` is where a call's input decides.
    needsApproval: Boolean(tool.needsApproval),
    async run(input: unknown, { idempotencyKey: toolCallId, signal, context }: ToolCall) {
      const options = { toolCallId, messages: [], abortSignal: signal, context, experimental_context: context };
      const output = await finalValue(await execute(input, options));
      return toModelOutput ? (await toModelOutput({ toolCallId, input, output })).value : output;
    },
  });
}
