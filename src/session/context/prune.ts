import { head, recallHandle } from "../../base/text.js";
import type { Context, Item } from "../format/state.js";
import { itemTokens, sum } from "./tokens.js";

const KEPT_CHARACTERS = 100;
const WORTH_PRUNING = 300;

function pruneItem(item: Item): Item {
  if (item.kind !== "reply") return item;
  const results = item.results.map((result) => {
    if (!result || (result.output.length <= WORTH_PRUNING && !result.media)) return result;
    const output = `${head(result.output, KEPT_CHARACTERS)}\n[… old result left out: ${recallHandle(result.seq)}]`;
    return { seq: result.seq, status: result.status, output };
  });
  return results.every((result, at) => result === item.results[at]) ? item : { ...item, results };
}

/** Shortens every long result of the replies before `before`. */
export function prune(context: Context, before: number): Context {
  const items = context.items.map((item) => (item.seq < before ? pruneItem(item) : item));
  const saved = context.saved + sum(context.items, itemTokens) - sum(items, itemTokens);
  return { ...context, items, saved, prunings: context.prunings + 1, measured: null };
}

/** Each pruning breaks the provider's cache, and a wake reads every entry since the last summary. */
const MOST_PRUNINGS = 1;
const RECENT_SHARE = 0.3;
const TARGET_SHARE = 0.7;

/** Where to prune up to, when that alone frees enough. Results that the model has not yet seen are never touched. */
export function pruningPoint(context: Context, size: number, budget: number): number | undefined {
  if (context.prunings >= MOST_PRUNINGS) return undefined;
  const { items } = context;
  let at = items.findLastIndex((item) => item.kind === "reply");
  let recent = sum(items.slice(at), itemTokens);
  while (at > 0 && recent < budget * RECENT_SHARE) recent += sum(items.slice(at - 1, at--), itemTokens);
  const before = items[at]?.seq;
  if (before === undefined) return undefined;
  const freed = prune(context, before).saved - context.saved;
  return size - freed <= budget * TARGET_SHARE ? before : undefined;
}
