import { isObject, tryParseJson } from "../../base/json.js";
import { resolveRef } from "../../model/tool-schema.js";
import type { JsonObject } from "../../session/format/content.js";

// Weak models get the form of arguments wrong, and repeat it when told. A repair is made only where it has one meaning.

/** Models that were trained on other tools explain their calls in these. Any other unknown name may carry an intent. */
const COMMENTARY = /^(description|explanation|justification|reason|reasoning|thought|thoughts|rationale|purpose)$/i;
const WRAPPER = /^(arguments|args|parameters|params|input|properties)$/;
const NUMBER = /^-?(0|[1-9]\d{0,14})(\.\d+)?$/;
const DEEPEST_SCHEMA = 6;

interface Scope {
  root: JsonObject;
  /** The tool has refused the arguments as they are, so it may have no use for a name that its schema lacks. */
  wasRefused: boolean;
}

/** The schemas that a value may meet here, with references and combinations opened. */
function formsOf(schema: unknown, root: JsonObject, depth = 0): JsonObject[] {
  if (!isObject(schema) || depth > DEEPEST_SCHEMA) return [{}];
  const inner = [schema.anyOf, schema.oneOf, schema.allOf, resolveRef(root, schema.$ref)].flat().filter(Boolean);
  const forms = inner.flatMap((each) => formsOf(each, root, depth + 1));
  return schema.type || inner.length === 0 ? [schema, ...forms.map((form) => ({ type: schema.type, ...form }))] : forms;
}

/** What `schemas` allow together. All items of a list ask the same, so the answer is kept with the forms that hold them. */
const inside = new WeakMap<readonly JsonObject[], Map<string, JsonObject[]>>();

function formsAt(forms: readonly JsonObject[], place: string, schemas: unknown[], { root }: Scope): JsonObject[] {
  const known = inside.get(forms) ?? new Map<string, JsonObject[]>();
  const found = known.get(place) ?? formsOf({ anyOf: schemas }, root);
  inside.set(forms, known.set(place, found));
  return found;
}

function allows(forms: readonly JsonObject[], value: unknown): boolean {
  const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  return forms.some((form) => {
    const types = Array.isArray(form.type) ? form.type : [form.type];
    if (form.type === undefined || types.includes(type)) return true;
    return value === null ? form.nullable === true : Number.isInteger(value) && types.includes("integer");
  });
}

function decoded(text: string): unknown {
  if (NUMBER.test(text)) return Number(text);
  if (/^(true|false|null)$/i.test(text)) return JSON.parse(text.toLowerCase());
  return /^[[{]/.test(text) ? tryParseJson(text) : undefined;
}

/** What a value of the wrong type can stand for, most likely first. */
function readings(value: unknown): unknown[] {
  if (typeof value !== "string") return value === null ? [] : [[value]];
  const inner = decoded(value.trim());
  // Text with separators may be one item or several.
  return [inner, isObject(inner) ? [inner] : undefined, /^$|^[[{]|[,;\n]/.test(value.trim()) ? undefined : [value]];
}

/** The one name that differs from `given` in nothing but case and separators. */
function respelt(given: string, names: readonly unknown[]): string {
  if (names.includes(given)) return given;
  const plain = (name: string): string => name.toLowerCase().replace(/(?<=[a-z])[-_ ](?=[a-z])/g, "");
  const alike = [...new Set(names)].filter((name) => typeof name === "string" && plain(name) === plain(given));
  return alike.length === 1 ? String(alike[0]) : given;
}

function repairObject(value: JsonObject, forms: readonly JsonObject[], scope: Scope): JsonObject {
  const listed = forms.flatMap(({ properties }) => (isObject(properties) ? Object.entries(properties) : []));
  const names = listed.map(([name]) => name);
  const isOpen = forms.some((form) => form.additionalProperties || form.patternProperties);
  const isClosed = !isOpen && (scope.wasRefused || forms.some((form) => form.additionalProperties === false));
  const entries = Object.entries(value).flatMap(([given, item]) => {
    const meant = isOpen ? given : respelt(given, names);
    const name = Object.hasOwn(value, meant) ? given : meant;
    const schemas = listed.flatMap(([other, schema]) => (other === name ? [schema] : []));
    if (schemas.length === 0) return isClosed && (item === null || COMMENTARY.test(name)) ? [] : [[name, item]];
    const isRequired = forms.some(({ required }) => Array.isArray(required) && required.includes(name));
    const own = formsAt(forms, `.${name}`, schemas, scope);
    return item === null && !isRequired && !allows(own, null) ? [] : [[name, repair(item, own, scope)]];
  });
  const repaired = Object.fromEntries(entries);
  // Two spellings of one name have two meanings.
  return Object.keys(repaired).length === entries.length ? repaired : value;
}

function repair(given: unknown, forms: readonly JsonObject[], scope: Scope): unknown {
  const value = allows(forms, given)
    ? given
    : (readings(given).find((each) => each !== undefined && allows(forms, each)) ?? given);
  if (isObject(value)) return repairObject(value, forms, scope);
  if (Array.isArray(value)) {
    const isTuple = forms.some((form) => form.prefixItems);
    const items = formsAt(forms, "[]", isTuple ? [] : forms.map((form) => form.items), scope);
    return value.map((item) => repair(item, items, scope));
  }
  if (typeof value !== "string" || !forms.some((form) => form.enum)) return value;
  const choices = forms.filter((form) => allows([form], value)).map((form) => form.enum);
  return choices.every(Array.isArray) ? respelt(value, choices.flat()) : value;
}

/** Kept, so that `inside` serves every call of a tool. */
const outermost = new WeakMap<JsonObject, JsonObject[]>();

/** The arguments in the form that `schema` asks for. What can't be repaired is left for the tool to refuse. */
export function repairArgs(args: JsonObject, schema: JsonObject, wasRefused: boolean): JsonObject {
  const forms = outermost.get(schema) ?? formsOf(schema, schema);
  outermost.set(schema, forms);
  const [name = "", ...others] = Object.keys(args);
  const names = forms.flatMap(({ properties }) => (isObject(properties) ? Object.keys(properties) : []));
  const inner = typeof args[name] === "string" ? decoded(args[name].trim()) : args[name];
  const isWrapped = others.length === 0 && WRAPPER.test(name) && !names.includes(name) && isObject(inner);
  const isMeant = isWrapped && Object.keys(inner).some((key) => names.includes(key));
  return repairObject(isMeant ? inner : args, forms, { root: schema, wasRefused });
}
