import { z } from "zod";
import { Context, Header } from "../../src/session/format/state.js";

type Json = z.core.JSONSchema.JSONSchema;

/** Each has lines of its own, so a schema that holds one only names it. */
const NAMED = z.registry<{ id: string }>().add(Header, { id: "header" }).add(Context, { id: "context" });
const IGNORED = ["$schema", "$defs", "id", "description"];

function fieldsOf({ properties = {}, required = [] }: Json): string[] {
  return Object.entries(properties)
    .map(([name, field]) => `${name}${required.includes(name) ? "" : "?"}: ${spell(field)}`)
    .sort();
}

/** One spelling for a shape, whatever the order of its fields, members and values in the source. */
function spell(value: unknown): string {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return JSON.stringify(value);
  const { type, properties, required: _, anyOf, oneOf, enum: values, $ref, ...rest } = value as Json;
  const members = (anyOf ?? oneOf ?? values)?.map(spell).sort();
  const shape = properties ? `{ ${fieldsOf(value as Json).join(", ")} }` : (members?.join(" | ") ?? type ?? $ref);
  const rules = Object.entries(rest)
    .filter(([key, rule]) => !IGNORED.includes(key) && Math.abs(rule as number) !== Number.MAX_SAFE_INTEGER)
    .map(([key, rule]) => `${key} ${spell(rule)}`);
  return `${shape ?? "unknown"}${rules.length > 0 ? `(${rules.sort().join(", ")})` : ""}`;
}

/** What a schema accepts: a line for each field of an object, or for each member of a union. */
export function outline(name: string, schema: z.ZodType): string[] {
  const json = z.toJSONSchema(schema.clone(), { io: "input", metadata: NAMED });
  const root = json.properties || json.oneOf ? json : (json.$defs![name] as Json);
  if (!root.oneOf) return fieldsOf(root).map((field) => `${name}.${field}`);
  return root.oneOf.map((member) => `${name} ${(member.properties!.type as Json).const}: ${spell(member)}`).sort();
}

/** SQL statements, less comments and layout. */
export function statements(steps: readonly string[]): string[] {
  const all = steps.join(";").replace(/--.*/g, "").replace(/\s+/g, " ").split(";");
  return all.map((statement) => statement.trim()).filter((statement) => statement !== "");
}
