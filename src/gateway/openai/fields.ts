import { z } from "zod";
import { hasUniqueNames, ToolName } from "../../api/completion.js";
import type { NewAttachment } from "../../api/requests.js";
import { tryParseJson } from "../../base/json.js";
import { oneLine } from "../../base/text.js";
import { parseInput } from "../../base/validate.js";
import { JsonObject, type ToolSpec } from "../../session/format/content.js";
import { invalid, type OpenAiError, unsupported } from "./errors.js";

// What the request bodies of both routes share.

const NOT_HONOURED = "Perdure honours only ";

/** A parameter that is taken only with a value that asks for nothing. */
export function only(...values: unknown[]): z.ZodOptional<z.ZodType> {
  const allowed = values.map((value) => JSON.stringify(value));
  return z
    .unknown()
    .refine((value) => value === null || allowed.includes(JSON.stringify(value)), NOT_HONOURED + allowed.join(" or "))
    .describe(`Only ${allowed.join(" or ")}.`)
    .optional();
}

export const Metadata = z
  .record(z.string().max(64), z.string().max(512))
  .refine((pairs) => Object.keys(pairs).length <= 16, "must hold at most 16 pairs");

export const COMMON = {
  model: z.string().min(1).max(200).describe("`perdure` is the configured model."),
  stream: z.boolean().nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  top_p: z.number().min(0).max(1).nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  prompt_cache_key: z.string().nullish(),
  metadata: Metadata.nullish(),
  user: z.string().nullish(),
  safety_identifier: z.string().nullish(),
  service_tier: only("auto", "default"),
  top_logprobs: only(0),
};

export const FUNCTION = {
  name: ToolName,
  description: z.string().nullish(),
  parameters: JsonObject.nullish(),
  strict: z.boolean().nullish(),
};
export const JSON_SCHEMA = {
  name: z.string(),
  description: z.string().optional(),
  schema: JsonObject,
  strict: z.boolean().nullish(),
};

const DATA_URL = /^data:([\w.+-]+\/[\w.+-]+)(;[\w-]+=[\w.-]+)*;base64,/;

function isDataUrl(url: string): boolean {
  const head = DATA_URL.exec(url)?.[0];
  return head !== undefined && url.length > head.length && !/[^\w+/=\s-]/.test(url.slice(head.length));
}

export const DataUrl = z.string().refine(isDataUrl, "must be a base64 data: URL, since Perdure fetches no addresses");

export function attachmentOf(url: string, name?: string | null): NewAttachment {
  const mediaType = (DATA_URL.exec(url)?.[1] ?? "").toLowerCase();
  const data = Buffer.from(url.slice(url.indexOf(",") + 1), "base64").toString("base64");
  return { ...(name && { name }), mediaType, data };
}

export function toolSpecs(functions: readonly z.infer<z.ZodObject<typeof FUNCTION>>[]): ToolSpec[] {
  if (!hasUniqueNames(functions)) throw invalid("tools", "Two tools have the same name.");
  return functions.map(({ name, description, parameters }) => ({
    name,
    description: description ?? "",
    parameters: parameters ?? { type: "object", properties: {} },
  }));
}

/** Providers take only an object, so anything else that a model once wrote goes back as `{}`. */
export function argsOf(text: string): JsonObject {
  return tryParseJson(text, JsonObject) ?? {};
}

/** Clients send the API's defaults unasked, and some models refuse even those. */
export function unlessDefault(value: number | null | undefined, usual: number): number | undefined {
  return value === null || value === usual ? undefined : value;
}

type Issue = z.core.$ZodIssue;

/** Of a union's branches, the one that got furthest says best what is wrong. */
function deepest(issue: Issue): Issue {
  if (issue.code !== "invalid_union") return issue;
  const branches = issue.errors.flatMap(([first]) => (first ? [deepest(first)] : []));
  const [best] = branches.toSorted((a, b) => b.path.length - a.path.length);
  return best ? { ...best, path: [...issue.path, ...best.path] } : issue;
}

function errorOf(issue: Issue): OpenAiError {
  const unknown = issue.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : [];
  const steps = [...issue.path, ...unknown].map((step) =>
    typeof step === "number" ? `[${step}]` : `.${String(step)}`,
  );
  const param = oneLine(steps.join("").slice(1), 200) || "body";
  if (unknown.length > 0) return unsupported(param, "Perdure can't honour it, so leave it out");
  if (issue.message.startsWith(NOT_HONOURED)) return unsupported(param, issue.message);
  return invalid(param, `Invalid '${param}': ${issue.message}.`);
}

export function parse<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = parseInput(schema, value);
  const [issue] = error?.issues ?? [];
  if (issue) throw errorOf(deepest(issue));
  return data as T;
}
