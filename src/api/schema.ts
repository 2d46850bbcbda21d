import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { z } from "zod";
import type { JsonObject } from "../session/format/content.js";

/** Any Standard Schema, such as zod's, Valibot's or ArkType's. */
export type Schema<Value = unknown> = StandardSchemaV1<unknown, Value>;

export const AnySchema = z.custom<Schema>(
  (value) => typeof Object(value)["~standard"]?.validate === "function",
  "must be a Standard Schema, such as one of zod, Valibot or ArkType",
);

function isZod<Value>(schema: Schema<Value>): schema is z.ZodType<Value> {
  return "_zod" in schema;
}

function describe(schema: Schema): JsonObject | undefined {
  if (isZod(schema)) return z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  const { jsonSchema }: Schema["~standard"] & Partial<StandardJSONSchemaV1.Props> = schema["~standard"];
  return jsonSchema?.input({ target: "draft-2020-12" });
}

/** A tool's schema is asked for when it is defined, and again by each runtime and agent that gets it. */
const described = new WeakMap<Schema, JsonObject | undefined>();

/** What the schema accepts. Undefined when its library can't say. */
export function jsonSchemaOf(schema: Schema): JsonObject | undefined {
  if (!described.has(schema)) described.set(schema, describe(schema));
  return described.get(schema);
}

/** Parse the result with `safeParseAsync`, since a Standard Schema may be asynchronous. */
export function zodOf<Value>(schema: Schema<Value>): z.ZodType<Value> {
  if (isZod(schema)) return schema;
  return z.unknown().transform(async (input, context) => {
    const result = await schema["~standard"].validate(input);
    if (!result.issues) return result.value;
    for (const { message, path = [] } of result.issues) {
      const keys = Array.from(path, (part) => (typeof part === "object" ? part.key : part));
      context.issues.push({ code: "custom", input, message, path: keys });
    }
    return z.NEVER;
  });
}
