import { z } from "zod";
import { PerdureError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { validate } from "../base/validate.js";
import { Seq } from "../session/format/content.js";

const FLAGS: ReadonlyMap<string, boolean> = new Map([
  ["true", true],
  ["1", true],
  ["false", false],
  ["0", false],
]);

/** A text as the type that its schema wants. One that is no such thing stays text, for the schema to refuse. */
function typed(schema: unknown, text: string): unknown {
  const wanted = schema instanceof z.ZodOptional ? schema.unwrap() : schema;
  if (wanted instanceof z.ZodNumber) return /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;
  return wanted instanceof z.ZodBoolean ? (FLAGS.get(text.toLowerCase()) ?? text) : text;
}

export function readQuery(schema: z.ZodType | undefined, search: URLSearchParams): unknown {
  const shape = schema instanceof z.ZodObject ? schema.shape : {};
  const values = new Map<string, unknown>();
  for (const [key, text] of search) {
    if (!Object.hasOwn(shape, key)) {
      const known = Object.keys(shape).join(", ") || "none";
      throw new PerdureError("invalid", `Unknown query parameter "${oneLine(key, 60)}". This route takes: ${known}.`);
    }
    if (values.has(key)) throw new PerdureError("invalid", `The query parameter "${key}" is given twice.`);
    values.set(key, typed(shape[key], text));
  }
  return schema && validate(schema, Object.fromEntries(values), "query");
}

/** A position in a log, from a path or a header. */
export function readSeq(text: string, what: string): number {
  return validate(Seq, typed(Seq, text), what);
}
