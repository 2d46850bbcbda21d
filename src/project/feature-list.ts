import { findNodeAtLocation, type JSONPath, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { z } from "zod";
import { messageOf, PerdureError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { decodeText } from "../config/text-file.js";
import { LIST } from "./files.js";

export interface Feature {
  /** Its own, or its position from 1. */
  id: string;
  hasOwnId: boolean;
  index: number;
  category: string | null;
  description: string;
  steps: string[];
  verify: string | undefined;
  passes: boolean;
  /** The list itself says that it is blocked. */
  held: boolean;
  /** Lower comes first. */
  rank: number;
  dependsOn: string[];
  tests: string[];
  /** The item as it was written. */
  item: Record<string, unknown>;
}

export interface FeatureList {
  bytes: Buffer;
  text: string;
  /** Where the array is. */
  path: JSONPath;
  features: Feature[];
  /** What it seems to mean, and the harness does not follow. */
  warnings: string[];
}

const RANKS = new Map(Object.entries({ critical: 0, highest: 0, high: 1, medium: 2, normal: 2, low: 3, lowest: 4 }));

/** Keys are compared in lower case, with only their letters. */
const DEPENDENCIES = /^(dependson|depends|dependencies|deps|blockedby|prerequisites|requires)$/;
const LOOKS_MEANT = /^(depend|prereq|needs$|after$|verif|check|test|pass|prio|command$|cmd$|done$|completed?$)/;
const UNDERSTOOD = ["dependsOn", "verify", "verification", "tests", "passes", "priority"];

const Text = z.string("must be text").nullish();
const Id = z.union([z.string(), z.number()], "must be text or a number");
const Item = z.looseObject(
  {
    id: Id.nullish(),
    description: Text,
    title: Text,
    name: Text,
    verify: z
      .string("must be a shell command")
      .refine((text) => !text.includes("\0"), "must not hold a NUL")
      .nullish(),
    passes: z.boolean("must be true or false").nullish(),
    dependsOn: z.union([Id, z.array(Id)], "must be a list of ids").nullish(),
    tests: z.union([z.string(), z.array(z.string())], "must be a list of paths").nullish(),
  },
  "must be an object",
);

function listOf(value: unknown): string[] {
  const each = [value ?? []].flat().map((part) => (typeof part === "string" ? part.trim() : JSON.stringify(part)));
  return each.filter(Boolean);
}

export function statusWord(item: Record<string, unknown>): string | undefined {
  return typeof item.status === "string"
    ? item.status.normalize("NFKC").trim().toLowerCase().replace(/[.!]$/, "")
    : undefined;
}

function rankOf(priority: unknown): number {
  if (typeof priority === "number") return priority;
  const word = typeof priority === "string" ? priority.trim().toLowerCase() : "";
  return /^p?\d+$/.test(word) ? Number(word.replace("p", "")) : (RANKS.get(word) ?? Number.MAX_VALUE);
}

function faultAt(text: string, offset: number, problem: string): PerdureError {
  return new PerdureError("invalid", `${LIST}, line ${text.slice(0, offset).split(/\r\n?|\n/).length}: ${problem}`);
}

export function faultIn(
  { text, path }: Pick<FeatureList, "text" | "path">,
  at: JSONPath,
  problem: string,
): PerdureError {
  const root = parseTree(text);
  return faultAt(text, (root && findNodeAtLocation(root, [...path, ...at]))?.offset ?? 0, problem);
}

function parseJson(text: string): unknown {
  if (text.trim() === "") throw faultAt(text, 0, "the file is empty.");
  try {
    return JSON.parse(text);
  } catch (cause) {
    const errors: ParseError[] = [];
    parseTree(text, errors, { disallowComments: true });
    const [first] = errors;
    const before = text.slice(0, first?.offset).trimEnd();
    if (first && before.endsWith(",") && /[\]}]/.test(text.charAt(first.offset))) {
      throw faultAt(text, before.length, "this is not valid JSON (a comma with nothing after it).");
    }
    const why = first
      ? printParseErrorCode(first.error)
          .replace(/\B[A-Z]/g, " $&")
          .toLowerCase()
      : messageOf(cause);
    throw faultAt(text, first?.offset ?? 0, `this is not valid JSON (${why}).`);
  }
}

function featureOf(list: Pick<FeatureList, "text" | "path">, given: unknown, index: number): Feature {
  const { data: item, error } = Item.safeParse(given);
  if (!item) {
    const field = error.issues[0]?.path.slice(0, 1).map(String) ?? [];
    const subject = [...field.map((name) => `"${name}" of`), `feature ${index + 1}`].join(" ");
    throw faultIn(list, [index, ...field], `${subject} ${error.issues[0]?.message}.`);
  }
  const [description] = listOf([item.description ?? "", item.title ?? "", item.name ?? ""]);
  if (!description) throw faultIn(list, [index], `feature ${index + 1} needs a "description", "title" or "name".`);
  const [id] = listOf(item.id);
  const status = statusWord(item);
  return {
    id: id ?? String(index + 1),
    hasOwnId: id !== undefined,
    index,
    category: listOf(item.category)[0] ?? null,
    description,
    steps: listOf(item.steps ?? item.acceptance ?? item.verification),
    verify: listOf(item.verify)[0],
    passes: item.passes === true || status === "done" || status === "passing",
    held: status === "blocked",
    rank: rankOf(item.priority),
    dependsOn: listOf(item.dependsOn),
    tests: listOf(item.tests),
    item,
  };
}

/** Follows the other names for `dependsOn`. These may also list packages, so what is no feature's id only gets a warning. */
function followOtherKeys(features: readonly Feature[]): string[] {
  const ids = new Set(features.map(({ id }) => id));
  const warnings = new Map<string, string>();
  for (const feature of features) {
    for (const [key, value] of Object.entries(feature.item).filter(([name]) => !UNDERSTOOD.includes(name))) {
      const plain = key.toLowerCase().replace(/[^a-z]/g, "");
      const named = DEPENDENCIES.test(plain) ? listOf(value) : undefined;
      if (named) feature.dependsOn = [...new Set([...feature.dependsOn, ...named.filter((id) => ids.has(id))])];
      const unknown = named?.find((id) => !ids.has(id));
      const problem = named
        ? unknown && `names ${oneLine(unknown, 50)}, which is no feature and is ignored`
        : LOOKS_MEANT.test(plain) && `is ignored. The harness reads ${UNDERSTOOD.join(", ")}`;
      if (problem && !warnings.has(key))
        warnings.set(key, `${LIST}: "${oneLine(key, 50)}" of feature ${oneLine(feature.id, 50)} ${problem}.`);
    }
  }
  return [...warnings.values()].slice(0, 10);
}

function read(bytes: Buffer): FeatureList {
  const text = decodeText(bytes);
  const json = parseJson(text);
  const items = typeof json === "object" && json !== null && "features" in json ? json.features : json;
  if (!Array.isArray(items)) throw faultAt(text, 0, 'it must hold an array, or an object with an array "features".');
  const list = { bytes, text, path: items === json ? [] : ["features"] };
  if (items.length === 0) throw faultIn(list, [], "the list is empty.");
  const features = items.map((item, index) => featureOf(list, item, index));
  const taken = new Set<string>();
  for (const { id, index, hasOwnId } of features) {
    if (hasOwnId && taken.has(id)) throw faultIn(list, [index], `an earlier feature has the id ${id} too.`);
    if (hasOwnId) taken.add(id);
  }
  // An item with no id, put in among numbered ones, must not take another's.
  for (const feature of features) if (!feature.hasOwnId && taken.has(feature.id)) feature.id = `item-${feature.id}`;
  return { ...list, features, warnings: followOtherKeys(features) };
}

/** Reads any known shape, however it was saved. An error names the line. */
export function parseList(bytes: Buffer): FeatureList {
  try {
    return read(bytes);
  } catch (error) {
    throw error instanceof RangeError ? new PerdureError("invalid", `${LIST} is nested too deeply.`) : error;
  }
}
