import type { ElicitResult } from "@modelcontextprotocol/client";
import { z } from "zod";
import { head } from "../../base/text.js";
import { isYes } from "../../session/policy/answers.js";
import type { Question } from "../tool.js";

// A server's form is put to a person one field at a time, since every surface can ask a question and take a line.

const MAX_MESSAGE = 4000;
const SKIP = "skip";

const Words = z.string().optional().catch(undefined);
const Bound = z.number().optional().catch(undefined);
const Scalar = z.union([z.string(), z.number(), z.boolean()]);
const Value = z.union([Scalar, z.array(z.string())]);
type Value = z.infer<typeof Value>;
const Titled = z
  .array(z.object({ const: Scalar, title: Words }))
  .optional()
  .catch(undefined);
const Choices = z.object({
  enum: z.array(Scalar).optional().catch(undefined),
  enumNames: z.array(z.string()).optional().catch(undefined),
  oneOf: Titled,
  anyOf: Titled,
});
const Field = Choices.extend({
  type: Words,
  title: Words,
  description: Words,
  format: Words,
  default: Value.optional().catch(undefined),
  items: Choices.optional().catch(undefined),
  ...{ minimum: Bound, maximum: Bound, minLength: Bound, maxLength: Bound, minItems: Bound, maxItems: Bound },
});
type Field = z.infer<typeof Field>;

/** What a server asks for: fields, a visit to a page, or with neither a yes. */
export const Form = z.object({
  message: z.string().catch(""),
  url: Words,
  requestedSchema: z
    .object({ properties: z.record(z.string(), Field).catch({}), required: z.array(z.string()).catch([]) })
    .catch({ properties: {}, required: [] }),
});
export type Form = z.infer<typeof Form>;

/** One value for each field that has been asked for, and null for one that was skipped. */
export const Values = z.array(Value.nullable());
export type Values = z.infer<typeof Values>;

const FORMATS: Readonly<Record<string, z.ZodType>> = {
  email: z.email(),
  uri: z.url(),
  date: z.iso.date(),
  "date-time": z.iso.datetime({ offset: true }),
};

function choicesOf(field: Field): { value: z.infer<typeof Scalar>; label: string }[] {
  if (field.type === "boolean") return [true, false].map((value) => ({ value, label: value ? "yes" : "no" }));
  const { enum: plain = [], enumNames, oneOf, anyOf = oneOf } = field.items ?? field;
  if (anyOf) return anyOf.map(({ const: value, title }) => ({ value, label: title ?? String(value) }));
  return plain.map((value, at) => ({ value, label: enumNames?.[at] ?? String(value) }));
}

/** The value that an answer stands for, or what is wrong with it. */
type Meaning = { value: Value } | { wrong: string };

function within(value: Value, size: number, what: string, low = -Infinity, high = Infinity): Meaning {
  if (size < low) return { wrong: `${what} must be at least ${low}.` };
  return size > high ? { wrong: `${what} must be at most ${high}.` } : { value };
}

function meaningOf(field: Field, text: string): Meaning {
  const choices = choicesOf(field);
  const chosen = (word: string): z.infer<typeof Scalar> | undefined =>
    choices.find(({ value, label }) => [String(value), label].some((each) => each.toLowerCase() === word.toLowerCase()))
      ?.value;

  if (field.type === "array") {
    const words = text.split(",").map((word) => word.trim());
    const picked = words.map((word) => (choices.length > 0 ? chosen(word) : word));
    if (picked.includes(undefined)) return { wrong: "Choose among the options, with commas between them." };
    return within(picked.map(String), picked.length, "The number of choices", field.minItems, field.maxItems);
  }
  if (choices.length > 0) {
    const value = chosen(field.type !== "boolean" ? text : isYes(text) ? "yes" : text.replace(/^n$/i, "no"));
    return value === undefined ? { wrong: "Choose one of the options." } : { value };
  }
  if (field.type === "number" || field.type === "integer") {
    const value = text === "" ? Number.NaN : Number(text);
    const isWhole = field.type === "integer";
    if (!(isWhole ? Number.isInteger(value) : Number.isFinite(value)))
      return { wrong: `Give a ${isWhole ? "whole " : ""}number.` };
    return within(value, value, "It", field.minimum, field.maximum);
  }
  const format = Object.hasOwn(FORMATS, field.format ?? "") ? FORMATS[field.format ?? ""] : undefined;
  if (format?.safeParse(text).success === false) return { wrong: `That is no valid ${field.format}.` };
  return within(text, text.length, "Its length", field.minLength, field.maxLength);
}

function fieldsOf({
  requestedSchema: { properties, required },
}: Form): { name: string; field: Field; maySkip: boolean }[] {
  return Object.entries(properties).map(([name, field]) => ({
    name,
    field,
    maySkip: !required.includes(name) || field.default !== undefined,
  }));
}

export function questionOf(server: string, form: Form, values: Values, wrong?: string): Question {
  const opening = [wrong, `The MCP server "${server}" asks: ${head(form.message, MAX_MESSAGE)}`];
  const lines = (...more: (string | false | undefined)[]): string => [...opening, ...more].filter(Boolean).join("\n");
  const fields = fieldsOf(form);
  const next = fields[values.length];
  if (!next) {
    const visit = form.url && `Open this page if you trust it, and answer yes when you are done: ${form.url}`;
    return { question: lines(visit), options: ["yes", "no"] };
  }
  const { name, field, maySkip } = next;
  const notes = [
    fields.length > 1 && `${values.length + 1} of ${fields.length}`,
    field.type === "array" && "several, with commas",
    maySkip && `"${SKIP}" ${field.default === undefined ? "leaves it out" : `means ${field.default}`}`,
  ].filter(Boolean);
  const label = [field.title ?? name, field.description].filter(Boolean).join(": ");
  const options = choicesOf(field).map((choice) => choice.label);
  return {
    question: lines(head(label, MAX_MESSAGE) + (notes.length > 0 ? ` (${notes.join("; ")})` : "")),
    ...(options.length > 0 && { options: maySkip ? [...options, SKIP] : options }),
  };
}

export type Filled = { result: ElicitResult } | { values: Values; wrong?: string };

/** Takes the answer to the question that `questionOf` gave. Undefined means that the person declined. */
export function withAnswer(form: Form, values: Values, answer: string | undefined): Filled {
  const fields = fieldsOf(form);
  const next = fields[values.length];
  if (answer === undefined || (!next && !isYes(answer))) return { result: { action: "decline" } };
  if (!next) return { result: form.url ? { action: "accept" } : { action: "accept", content: {} } };
  const text = answer.trim();
  const skips = next.maySkip && (text === "" || text.toLowerCase() === SKIP);
  const taken = skips ? { value: next.field.default ?? null } : meaningOf(next.field, text);
  if ("wrong" in taken) return { values, wrong: taken.wrong };
  const all = [...values, taken.value];
  if (all.length < fields.length) return { values: all };
  const given = fields.flatMap(({ name }, at): [string, Value][] => (all[at] == null ? [] : [[name, all[at]]]));
  return { result: { action: "accept", content: Object.fromEntries(given) } };
}
