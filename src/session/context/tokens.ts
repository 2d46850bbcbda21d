import type { Attachment, ReplyPart, ToolSpec } from "../format/content.js";
import type { Briefing, CallResult, Context, Item } from "../format/state.js";

// The estimates lean high, because some servers truncate a long prompt without saying so.
const ASCII_PER_TOKEN = 3.5;
const PER_MESSAGE = 8;
const PER_INPUT = 32;
const PER_IMAGE = 1600;
const PDF_BYTES_PER_TOKEN = 40;

export function textTokens(text: string): number {
  const other = /[\u0080-\uffff]/.test(text) ? text.replace(/[^\u0080-\uffff]+/g, "").length : 0;
  return Math.ceil((text.length - other) / ASCII_PER_TOKEN + other);
}

export function attachmentTokens(file: Attachment): number {
  if (file.text !== undefined) return textTokens(file.text) + PER_INPUT;
  if (file.mediaType === "application/pdf") return PER_IMAGE + Math.ceil(file.bytes / PDF_BYTES_PER_TOKEN);
  return file.mediaType.startsWith("image/") ? PER_IMAGE : PER_INPUT;
}

export function sum<T>(values: readonly T[] | undefined, amount: (value: T) => number): number {
  return values?.reduce((total, value) => total + amount(value), 0) ?? 0;
}

function partTokens(part: ReplyPart): number {
  return PER_MESSAGE + textTokens(part.type === "call" ? part.name + JSON.stringify(part.args) : part.text);
}

function resultTokens(result: CallResult | null): number {
  if (!result) return PER_INPUT;
  return (result.blob ? PER_INPUT : PER_MESSAGE) + textTokens(result.output) + sum(result.media, attachmentTokens);
}

function count(item: Item): number {
  if (item.kind === "reply") return sum(item.parts, partTokens) + sum(item.results, resultTokens);
  return PER_INPUT + textTokens(item.text) + (item.kind === "input" ? sum(item.attachments, attachmentTokens) : 0);
}

const counted = new WeakMap<object, number>();

function once<T extends object>(value: T, measure: (value: T) => number): number {
  let tokens = counted.get(value);
  if (tokens === undefined) {
    tokens = measure(value);
    counted.set(value, tokens);
  }
  return tokens;
}

export function itemTokens(item: Item): number {
  return once(item, count);
}

export function toolTokens(tools: readonly ToolSpec[]): number {
  return sum(tools, (tool) => once(tool, (spec) => textTokens(JSON.stringify(spec))));
}

export function briefingTokens(briefing: Briefing | undefined): number {
  return briefing ? once(briefing, (sections) => PER_INPUT + sum(Object.values(sections), textTokens)) : 0;
}

function recapTokens({ summary, carried }: Context): number {
  return summary === null && carried === "" ? 0 : 2 * PER_INPUT + textTokens(summary ?? "") + textTokens(carried);
}

/** The size of the next request: our estimate, or the provider's last count and what came since, if that is more. */
export function requestTokens(context: Context, tools: readonly ToolSpec[]): number {
  const { items, measured } = context;
  const front = toolTokens(tools) + briefingTokens(context.briefing?.front) + recapTokens(context);
  let [estimate, since] = [front, 0];
  for (const item of items) {
    const tokens = itemTokens(item);
    estimate += tokens;
    if (measured && item.seq >= measured.seq) since += tokens;
  }
  return measured ? Math.max(estimate, measured.tokens + since) : estimate;
}

export interface Capacity {
  window: number;
  maxOutput: number;
  compactAt?: number;
}

/** The size past which a context is made smaller. `atLeast` lifts `compactAt`, but never past the window. */
export function budgetOf({ window, maxOutput, compactAt = window }: Capacity, atLeast = 0): number {
  return Math.floor(Math.min(window * 0.8, window - maxOutput, Math.max(compactAt, atLeast)));
}

/** How many characters of one result the model is shown. */
export function roomOf({ window }: Pick<Capacity, "window">): number {
  return Math.floor(Math.min(window * 0.4, 30_000));
}
