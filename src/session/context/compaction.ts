import { headAndTail, recallHandle } from "../../base/text.js";
import { type BaseEvent, withState } from "../fold/rebase.js";
import type { Attachment, JsonObject, ReplyPart, ToolSpec } from "../format/content.js";
import type { EventOf } from "../format/events.js";
import type { Context, Item, State } from "../format/state.js";
import {
  briefingTokens,
  budgetOf,
  type Capacity,
  itemTokens,
  requestTokens,
  sum,
  textTokens,
  toolTokens,
} from "./tokens.js";

/** How a compaction divides the context. */
export interface Cut {
  /** What the summariser reads: all that leaves the context, and the whole of what is kept only in part. */
  summarised: Item[];
  kept: Item[];
  /** The newest item that the cut knew of. */
  through: number;
  summaryTokens: number;
}

const KEPT_SHARE = 0.25;
const NEWEST_SHARE = 0.6;
const SUMMARY_SHARE = 0.2;
const LONGEST_SUMMARY = 6000;
const LEAST_ROOM = 200;

/** The pins and the todo list, which every compaction carries word for word. */
function carriedText({ header, context }: State): string {
  const pins = context.pins.map(({ text }) => `The user pinned this message:\n${text}`);
  const todos = header.todos.map(({ text, status }) => `- [${status}] ${text}`).join("\n");
  return [...pins, ...(todos ? [`Your todo list:\n${todos}`] : [])].join("\n\n");
}

function clipArgs(args: JsonObject, length: number): JsonObject {
  const text = JSON.stringify(args);
  return text.length <= length ? args : { shortened: headAndTail(text, length) };
}

/** Signed content must not be altered, so a clipped reply loses its reasoning and its provider data. */
function clipParts(parts: readonly ReplyPart[], length: number, hint: string): ReplyPart[] {
  return parts.flatMap((part): ReplyPart[] => {
    if (part.type === "reasoning") return [];
    if (part.type === "text") return [{ type: "text", text: headAndTail(part.text, length, hint) }];
    return [{ type: "call", nativeId: "", name: part.name, args: clipArgs(part.args, length) }];
  });
}

function clipFiles(files: Attachment[] | undefined, length: number): Attachment[] | undefined {
  const note = "[Left out: it does not fit the context.]";
  return files?.map((file) => ({ ...file, text: file.text === undefined ? note : headAndTail(file.text, length) }));
}

function clipItem(item: Item, length: number): Item {
  const hint = (seq: number): string => `: ${recallHandle(seq)}`;
  if (item.kind !== "reply") {
    const text = headAndTail(item.text, length, hint(item.seq));
    return item.kind === "input"
      ? { ...item, text, attachments: clipFiles(item.attachments, length) }
      : { ...item, text };
  }
  const results = item.results.map(
    (result) =>
      result && {
        ...result,
        output: headAndTail(result.output, length, hint(result.seq)),
        media: clipFiles(result.media, length),
      },
  );
  const fits = itemTokens({ ...item, results: [] }) * 4 <= length;
  return { ...item, results, parts: fits ? item.parts : clipParts(item.parts, length, hint(item.seq)) };
}

/** Shortens items until they fit together. Nothing is left when even their outlines are too much. */
function clipToFit(items: readonly Item[], tokens: number): Item[] {
  for (let length = tokens * 4; length >= 40; length = Math.floor(length * 0.7)) {
    const clipped = items.map((item) => (itemTokens(item) * 4 > length ? clipItem(item, length) : item));
    if (sum(clipped, itemTokens) <= tokens) return clipped;
  }
  return [];
}

/** Where the part that the model has yet to act on begins: the newest input, or the reply that has just got results. */
function newestStep(items: readonly Item[]): number {
  const at = items.findLastIndex((item) => item.kind === "reply");
  const reply = items[at];
  return reply?.kind === "reply" && reply.results.length > 0 ? at : at + 1;
}

function isSignedLoop(items: readonly Item[], from: number): boolean {
  const turn = items.slice(0, from + 1).findLastIndex((item) => item.kind === "input");
  const signed = (item: Item): boolean =>
    item.kind === "reply" && item.parts.some((part) => part.type === "reasoning" && part.provider);
  return items[from]?.kind === "reply" && items.slice(turn + 1, from).some(signed);
}

/** The earliest position from which the rest fits: before an input where there is one. */
function cutPoint(items: readonly Item[], newest: number, tokens: number): number {
  let from = newest;
  let size = sum(items.slice(from), itemTokens);
  for (let earlier = items[from - 1]; earlier && size + itemTokens(earlier) <= tokens; earlier = items[from - 1]) {
    size += itemTokens(earlier);
    from--;
  }
  const input = items.findIndex((item, at) => at >= from && at <= newest && item.kind === "input");
  if (input >= 0) return input;
  return isSignedLoop(items, from) ? items.findLastIndex((item) => item.kind === "reply") + 1 : from;
}

function fixedTokens(state: State, tools: readonly ToolSpec[]): number {
  return toolTokens(tools) + briefingTokens(state.context.briefing?.latest) + textTokens(carriedText(state));
}

/** `compactAt` only saves money, so it gives way to a long document, or to instructions and tools that would fill it. */
export function budgetFor(state: State, tools: readonly ToolSpec[], capacity: Capacity): number {
  if (capacity.compactAt === undefined) return budgetOf(capacity);
  const { items } = state.context;
  const newest = sum(items.slice(newestStep(items)), itemTokens);
  const largest = items.reduce((most, item) => Math.max(most, item.kind === "input" ? itemTokens(item) : 0), newest);
  return budgetOf(capacity, 2 * (fixedTokens(state, tools) + largest));
}

/** With `everything`, only what the model has yet to act on is kept. */
export function planCut(state: State, tools: readonly ToolSpec[], budget: number, everything: boolean): Cut {
  const { items } = state.context;
  const room = Math.max(budget - fixedTokens(state, tools), LEAST_ROOM);
  const summaryTokens = Math.floor(Math.min(room * SUMMARY_SHARE, LONGEST_SUMMARY));
  const through = items.at(-1)?.seq ?? 0;
  const newest = newestStep(items);
  if (state.header.run?.calls.length) {
    // Open calls still need their reply, whole.
    return { summarised: items.slice(0, newest), kept: items.slice(newest), through, summaryTokens };
  }
  const from = cutPoint(items, newest, everything ? 0 : room * KEPT_SHARE);
  const tail = items.slice(from);
  const most = Math.floor(room * NEWEST_SHARE);
  const kept = sum(tail, itemTokens) <= most ? tail : clipToFit(tail, most);
  const summarised = [...items.slice(0, from), ...tail.filter((item, at) => item !== kept[at])];
  return { summarised, kept, through, summaryTokens };
}

export type Summary = Pick<EventOf<"compacted">, "summary" | "by" | "at">;

/** `state` may have moved on since the cut was planned. The briefing is dropped, so that a fresh one leads. */
export function compacted(
  state: State,
  cut: Cut,
  summary: Summary,
  tools: readonly ToolSpec[],
  now: number,
): BaseEvent {
  const before = state.context;
  // A sub-agent's or a caller's result can arrive while the summary is being written.
  const current = (item: Item): Item =>
    item.kind === "reply" && item.results.includes(null)
      ? (before.items.find(({ seq }) => seq === item.seq) ?? item)
      : item;
  const items = [...cut.kept.map(current), ...before.items.filter((item) => item.seq > cut.through)];
  const after: Context = { ...before, summary: summary.summary, carried: carriedText(state), items, measured: null };
  const [tokensBefore, tokensAfter] = [requestTokens(before, tools), requestTokens(after, tools)];
  const context = {
    ...after,
    briefing: null,
    prunings: 0,
    saved: before.saved + Math.max(0, tokensBefore - tokensAfter),
  };
  return withState({ type: "compacted", ...summary, tokensBefore, tokensAfter }, { ...state, context }, now);
}
