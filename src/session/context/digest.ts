import { head, headAndTail, oneLine } from "../../base/text.js";
import { callsOf, textOf } from "../format/calls.js";
import type { Item } from "../format/state.js";
import { sum, textTokens } from "./tokens.js";

// History as plain text: for a summariser to read, or as a summary when there is no summariser.

const LONGEST_RESULT = 2000;

function flatten(item: Item): string {
  if (item.kind === "notice") return `[${item.seq}] Notice: ${item.text}`;
  if (item.kind === "input") {
    const { kind, name } = item.source;
    const files = (item.attachments ?? []).map((file) => `\n(attached: ${file.name}) ${file.text ?? ""}`).join("");
    return `[${item.seq}] ${kind === "person" ? "User" : `Input from ${kind}`}${name ? ` ${name}` : ""}: ${item.text}${files}`;
  }
  const calls = callsOf(item.parts).map((call, at) => {
    const result = item.results[at];
    const outcome = result ? `${result.status}: ${headAndTail(result.output, LONGEST_RESULT)}` : "no result";
    return `\nCalled ${call.name} ${headAndTail(JSON.stringify(call.args), LONGEST_RESULT)}\n-> ${outcome}`;
  });
  return `[${item.seq}] Assistant: ${textOf(item.parts)}${calls.join("")}`;
}

/** The start of a text that fits in `tokens`. */
export function within(text: string, tokens: number): string {
  let kept = head(text, Math.ceil(tokens * 3.5));
  for (let size = textTokens(kept); size > tokens; size = textTokens(kept)) {
    kept = head(kept, Math.floor((kept.length * tokens) / size) - 1);
  }
  return kept;
}

/** The items as texts of at most `tokens` each. Where `most` pieces can't hold them, the longest items are shortened. */
export function piecesOf(items: readonly Item[], tokens: number, most: number): string[] {
  let texts = items.map(flatten);
  for (let length = tokens * 8; sum(texts, textTokens) > tokens * most && length >= 100; length >>= 1) {
    texts = texts.map((text) => headAndTail(text, length));
  }
  const pieces: string[] = [];
  for (let rest = texts.join("\n\n"); rest !== ""; ) {
    const fitting = within(rest, tokens);
    const boundary = fitting.length < rest.length ? fitting.lastIndexOf("\n\n[") : -1;
    const piece = boundary > fitting.length / 2 ? fitting.slice(0, boundary) : fitting;
    pieces.push(piece);
    rest = rest.slice(piece.length).trimStart();
  }
  // The opening states the goal, and the end is what the work goes on from.
  return pieces.length > most * 2 ? [...pieces.slice(0, 1), ...pieces.slice(1 - most * 2)] : pieces;
}

function outline(item: Item): string[] {
  if (item.kind === "input") return [`[${item.seq}] User: ${oneLine(item.text, 300)}`];
  if (item.kind === "notice") return [];
  const text = oneLine(textOf(item.parts), 160);
  const calls = callsOf(item.parts).map(
    (call, at) =>
      `[${item.seq}] ${call.name} ${oneLine(JSON.stringify(call.args), 100)}: ${item.results[at]?.status ?? "no result"}`,
  );
  return text ? [`[${item.seq}] Assistant: ${text}`, ...calls] : calls;
}

const EXTRACT_HEADING = "An outline made without a model. The numbers are positions for recall.";

/** A summary that needs no model: the start of what came before, and as many of the newest lines as fit. */
export function extractSummary(previous: string | null, items: readonly Item[], tokens: number): string {
  const lines = items.flatMap(outline);
  const earlier = previous?.replace(`${EXTRACT_HEADING}\n`, "") ?? lines.shift() ?? "";
  const opening = `${EXTRACT_HEADING}\n${within(earlier, Math.floor(tokens / 2))}`;
  let left = tokens - textTokens(opening);
  const newest: string[] = [];
  for (const line of lines.toReversed()) {
    left -= textTokens(line) + 1;
    if (left < 0) break;
    newest.push(line);
  }
  return [opening, ...(newest.length < lines.length ? ["…"] : []), ...newest.reverse()].join("\n");
}
