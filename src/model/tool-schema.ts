import { isObject } from "../base/json.js";
import type { JsonObject } from "../session/format/content.js";

// Providers refuse a whole request for one schema that they dislike. The tool still checks its own arguments, so
// the model may be shown a looser schema than the real one.

/** What one provider needs beyond standard JSON Schema with a plain object at its root. */
export interface SchemaRules {
  /** Keywords that it refuses some values of. They move into the description. */
  inWords?: readonly string[];
  /** It wants a type for every value, and in `required` only the properties that stand beside it. */
  typed?: boolean;
}

const words = (list: string): Set<string> => new Set(list.split(" "));

const MAPS = words("properties patternProperties $defs definitions dependentSchemas");
const LISTS = words("anyOf oneOf allOf prefixItems");
const SINGLES = words("items contains not if then else propertyNames additionalProperties unevaluatedProperties");
const VALUES = words(
  "type enum const $ref title description default examples deprecated readOnly writeOnly format pattern required " +
    "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems " +
    "minProperties maxProperties dependentRequired contentEncoding contentMediaType",
);
const TYPES = words("object array string number integer boolean null");
const TYPE_SYNONYMS = new Map(
  Object.entries({ int: "integer", float: "number", bool: "boolean", str: "string", dict: "object", list: "array" }),
);
const NOT_AT_ROOT = words("anyOf oneOf allOf enum const not if then else $ref");
const DEEPEST_ROOT = 8;

function objectsIn(value: unknown): JsonObject[] {
  return Array.isArray(value) ? value.filter(isObject) : [];
}

function namesIn(value: unknown): string[] {
  return Array.isArray(value) ? value.filter((name) => typeof name === "string") : [];
}

function anyOf(schemas: unknown[]): unknown {
  const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
  return distinct.length > 1 ? { anyOf: distinct } : (distinct[0] ?? {});
}

function described(schema: JsonObject, note: string): JsonObject {
  return { ...schema, description: schema.description ? `${schema.description} ${note}` : note };
}

/** What a `$ref` within the schema points to. */
export function resolveRef(root: JsonObject, ref: unknown): JsonObject | undefined {
  if (typeof ref !== "string" || !/^#(\/|$)/.test(ref)) return undefined;
  const keys = ref.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  const found = keys
    .slice(1)
    .reduce<unknown>((at, key) => (at instanceof Object ? Reflect.get(at, key) : undefined), root);
  return isObject(found) ? found : undefined;
}

function typeOf({ type, nullable }: JsonObject): string | string[] | undefined {
  const given = namesIn([type].flat()).map((name) => TYPE_SYNONYMS.get(name.toLowerCase()) ?? name.toLowerCase());
  const types = [...new Set(nullable === true && given.length > 0 ? [...given, "null"] : given)];
  return types.every((name) => TYPES.has(name)) && types.length > 1 ? types : types.find((name) => TYPES.has(name));
}

/** The standard keywords alone, with the spellings of older drafts and OpenAPI brought up to date. */
function standard(given: JsonObject, fit: (child: unknown) => JsonObject): JsonObject {
  const schema: JsonObject = {};
  for (const [key, value] of Object.entries(given)) {
    if (MAPS.has(key) && isObject(value)) {
      schema[key] = Object.fromEntries(Object.entries(value).map(([name, child]) => [name, fit(child)]));
    } else if (LISTS.has(key) && Array.isArray(value)) schema[key] = value.map(fit);
    else if (key === "items") schema[key] = fit(Array.isArray(value) ? anyOf(value) : value);
    else if (SINGLES.has(key)) schema[key] = typeof value === "boolean" ? value : fit(value);
    else if (key === "type") Object.assign(schema, typeOf(given) && { type: typeOf(given) });
    else if (key === "required" && !Array.isArray(value)) continue;
    else if (key.startsWith("exclusiveM") && typeof value !== "number") continue;
    else if (VALUES.has(key) && (value !== null || key === "default" || key === "const")) schema[key] = value;
  }
  const properties = Object.entries(isObject(given.properties) ? given.properties : {});
  const marked = properties.flatMap(([name, child]) => (isObject(child) && child.required === true ? [name] : []));
  if (marked.length > 0) schema.required = [...new Set([...namesIn(schema.required), ...marked])];
  return schema;
}

function typed(schema: JsonObject): JsonObject {
  const { type, items, properties, required, ...rest } = schema;
  if (Array.isArray(type) && type.filter((name) => name !== "null").length > 1) {
    const own = { array: { items }, object: { properties, required } } as Partial<Record<string, JsonObject>>;
    return { ...rest, anyOf: type.map((name) => typed({ type: name, ...own[name] })) };
  }
  const isTyped = type || ["anyOf", "oneOf", "allOf", "$ref", "enum", "const"].some((key) => key in schema);
  const known = namesIn(required).filter((name) => isObject(properties) && name in properties);
  return {
    ...schema,
    ...(!isTyped && { type: properties ? "object" : items ? "array" : "string" }),
    ...(required !== undefined && { required: known }),
  };
}

function fitValue(given: unknown, rules: SchemaRules): JsonObject {
  const fit = (child: unknown): JsonObject => fitValue(child, rules);
  let schema = standard(isObject(given) ? given : {}, fit);
  // OpenAI and Gemini refuse an array that doesn't say what it holds.
  if ([schema.type].flat().includes("array")) schema.items ??= fit(anyOf(objectsIn(schema.prefixItems)));
  for (const keyword of rules.inWords ?? []) {
    const { [keyword]: value, ...rest } = schema;
    if (value !== undefined) schema = described(rest, `(${keyword}: ${value})`);
  }
  return rules.typed ? typed(schema) : schema;
}

/** One object that has the properties of every alternative, and requires those that all of them require. */
function flatten(schema: JsonObject, root: JsonObject, depth: number): JsonObject {
  const flat = (list: unknown): JsonObject[] =>
    depth < DEEPEST_ROOT ? objectsIn(list).map((each) => flatten(each, root, depth + 1)) : [];
  const parts = [schema, ...flat([resolveRef(root, schema.$ref)]), ...flat(schema.allOf)];
  const choices = flat(schema.oneOf ?? schema.anyOf);
  const listed = [...parts, ...choices].flatMap(({ properties }) =>
    isObject(properties) ? Object.entries(properties) : [],
  );
  const properties = Object.fromEntries(
    listed.map(([name]) => [name, anyOf(listed.flatMap(([other, value]) => (other === name ? [value] : [])))]),
  );
  const forms = choices.map((choice) => namesIn(choice.required));
  const always = (forms[0] ?? []).filter((name) => forms.every((form) => form.includes(name)));
  const required = [...new Set([...parts.flatMap((part) => namesIn(part.required)), ...always])];
  const own = Object.fromEntries(Object.entries(schema).filter(([key]) => !NOT_AT_ROOT.has(key)));
  const merged = { ...own, type: "object", properties, ...(required.length > 0 && { required }) };
  if (forms.every((form) => form.length === always.length)) return merged;
  return described(merged, `Give one of these sets: ${forms.map((form) => `{${form.join(", ")}}`).join(" or ")}.`);
}

/** A schema that the provider takes, and that allows all that the given one does. */
export function fitSchema(schema: JsonObject, rules: SchemaRules): JsonObject {
  return fitValue(flatten(schema, schema, 0), rules);
}
