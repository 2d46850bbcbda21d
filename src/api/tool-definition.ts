import { z } from "zod";
import { PerdureError } from "../base/errors.js";
import { validate } from "../base/validate.js";
import { JsonObject } from "../session/format/content.js";
import { ToolName as AnyToolName } from "./completion.js";
import { AnySchema, jsonSchemaOf, type Schema } from "./schema.js";
import type { Steps } from "./steps.js";

export interface ToolCall<Context = unknown> extends Steps {
  /** The session's id. */
  session: string;
  owner: string;
  /** What the agent's `context` loaded for this run. */
  context: Context;
  /** Fires when the run is cancelled or the runtime closes. */
  signal: AbortSignal;
  /** The same when the call is rerun after a crash, and different on every branch. */
  idempotencyKey: string;
}

export interface ToolDefinition<
  Input = unknown,
  Context = unknown,
  Name extends string = string,
  InputSchema = z.ZodType<Input>,
> {
  name: Name;
  description: string;
  /** A Standard Schema of an object. */
  input: InputSchema;
  /** The JSON Schema that the model sees, for an `input` whose library gives none. */
  parameters?: JsonObject;
  /** When a crash cuts a call off: run it again, or tell the model that its outcome is unknown. */
  afterCrash: "rerun" | "report";
  /** It changes nothing, so its calls run side by side, and read-only sub-agents get it too. */
  readOnly?: boolean;
  /** With `approve: "ask"`, each call waits for a person. */
  needsApproval?: boolean;
  /** The model gets a string as it is, and any other value as JSON. What it throws becomes an error result. */
  run(input: Input, call: ToolCall<Context>): unknown;
}

export const ToolName = AnyToolName.refine((name) => name !== "ask" && !name.startsWith("mcp__"), "is reserved");

export const Callback = z.custom((value) => typeof value === "function", "must be a function");

const Definition = z.strictObject({
  name: ToolName,
  description: z.string().min(1),
  input: AnySchema,
  parameters: JsonObject.optional(),
  afterCrash: z.enum(["rerun", "report"], 'must be "rerun" (a repeat is harmless) or "report"'),
  readOnly: z.boolean().optional(),
  needsApproval: z.boolean().optional(),
  run: Callback,
});

type Described = Pick<ToolDefinition, "name" | "parameters"> & { input: Schema };

export function parametersOf({ name, input, parameters }: Described): JsonObject {
  const schema = parameters ?? jsonSchemaOf(input) ?? { type: "object" };
  if (schema.type === "object") return schema;
  throw new PerdureError(
    "invalid",
    `Invalid tool ${name}: its input must be a zod object or another schema of an object, as providers take no other.`,
  );
}

/** Checks a tool of your own, and gives `run` the type of `input`. */
export function defineTool<
  Input,
  Context = unknown,
  const Name extends string = string,
  InputSchema = z.ZodType<Input>,
>(
  definition: ToolDefinition<Input, Context, Name, InputSchema & Schema<Input>>,
): ToolDefinition<Input, Context, Name, InputSchema> {
  validate(Definition, definition, "tool");
  parametersOf(definition);
  return definition;
}
