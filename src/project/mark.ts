import { applyEdits, type JSONPath, type ModificationOptions, modify } from "jsonc-parser";
import { encodeText, formatOf } from "../config/text-file.js";
import { type Feature, type FeatureList, statusWord } from "./feature-list.js";

export type Change = [path: JSONPath, value: unknown];

const PASSING_TOTAL = /^(features?_?)?(pass(ing|ed)|completed?|done)(_?(features|tests|count))?$/i;
const OPEN_TOTAL = /^(features?_?)?(fail(ing|ed)|remaining|pending)(_?(features|tests|count))?$/i;

/** The status word for passing or not, in this list's own vocabulary. */
function statusFor({ features }: FeatureList, passes: boolean): string {
  const words = features.map(({ item }) => statusWord(item));
  if (words.includes("passing") || words.includes("not_started")) return passes ? "passing" : "not_started";
  return passes ? "done" : "pending";
}

/** Totals that `metadata` caches, where they were right before. */
function totals({ text, path, features }: FeatureList, step: number): Change[] {
  const metadata: unknown = path.length > 0 ? JSON.parse(text).metadata : undefined;
  const passing = features.filter(({ passes }) => passes).length;
  return Object.entries(metadata ?? {}).flatMap(([name, value]): Change[] => {
    if (PASSING_TOTAL.test(name) && value === passing) return [[["metadata", name], value + step]];
    return OPEN_TOTAL.test(name) && value === features.length - passing ? [[["metadata", name], value - step]] : [];
  });
}

/** The file with `changes` made, in the encoding that it had. */
export function edited(list: FeatureList, changes: readonly Change[], options: ModificationOptions = {}): Buffer {
  const text = changes.reduce((old, [path, value]) => applyEdits(old, modify(old, path, value, options)), list.text);
  return encodeText(text, formatOf(list.bytes)) ?? Buffer.from(text);
}

/** The file with one feature marked. Every other byte stays as it was. */
export function marked(list: FeatureList, feature: Feature, passes: boolean): Buffer {
  if (feature.passes === passes) return list.bytes;
  const at = [...list.path, feature.index];
  const changes = totals(list, passes ? 1 : -1);
  const hasStatus = statusWord(feature.item) !== undefined;
  if (hasStatus) changes.push([[...at, "status"], statusFor(list, passes)]);
  if (!hasStatus || feature.item.passes !== undefined) changes.push([[...at, "passes"], passes]);
  return edited(list, changes);
}
