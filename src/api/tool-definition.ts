import { z } from "zod";
import { PerdureError } from "../base/errors.js";
import { validate } from "../base/validate.js";

export interface ToolCall {
  /** The session's id. */
  session: string;
  owner: string;
  /** Fires when the run is cancelled or the runtime closes. */
  signal: AbortSignal;
  /** The same when the call is rerun after a crash, and different on every branch. */
  idempotencyKey: string;
}

export interface ToolDefinition<Input = unknown> {
  name: string;
  description: string;
  /** A zod object. */
  input: z.ZodType<Input>;
  /** When a crash cuts a call off: run it again, or tell the model that its outcome is unknown. */
  afterCrash: "rerun" | "report";
  /** It changes nothing, so its calls run side by side, and read-only sub-agents get it too. */
  readOnly?: boolean;
  /** With `approve: "ask"`, each call waits for a person. */
  needsApproval?: boolean;
  /** The model gets a string as it is, and any other value as JSON. What it throws becomes an error result. */
  run(input: Input, call: ToolCall): unknown;
}

const Definition = z.strictObject({
  name: z
    .string()
    .regex(/^[\w-]{1,64}$/, "must be 1 to 64 letters, digits, _ or -")
    .refine((name) => name !== "ask" && !name.startsWith("mcp__"), "is reserved"),
  description: z.string().min(1),
  input: z.custom((value) => typeof value === "object" && value !== null && "_zod" in value, "must be a zod 4 schema"),
  afterCrash: z.enum(["rerun", "report"], 'must be "rerun" (a repeat is harmless) or "report"'),
  readOnly: z.boolean().optional(),
  needsApproval: z.boolean().optional(),
  run: z.custom((value) => typeof value === "function", "must be a function"),
});

export function parametersOf({ name, input }: ToolDefinition): Record<string, unknown> {
  const schema = z.toJSONSchema(input, { io: "input", unrepresentable: "any" });
  if (schema.type === "object") return schema;
  throw new PerdureError(
    "invalid",
    `Invalid tool ${name}: its input must be a zod object, as providers take no other.`,
  );
}

/** Checks a tool of your own, and gives `run` the type of `input`. */
export function defineTool<Input>(definition: ToolDefinition<Input>): ToolDefinition<Input> {
  validate(Definition, definition, "tool");
  parametersOf(definition);
  return definition;
}
