import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import stringWidth from "string-width";
import { bold, cyan, dim, hang, italic, rowsOf, strikethrough, wrap } from "./style.js";

function inline(tokens: readonly Token[]): string {
  return (tokens as MarkedToken[]).map(inlineToken).join("");
}

function inlineToken(token: MarkedToken): string {
  switch (token.type) {
    case "strong":
      return bold(inline(token.tokens));
    case "em":
      return italic(inline(token.tokens));
    case "del":
      return strikethrough(token.raw);
    case "codespan":
      // With no colour, only the backticks set code apart.
      return cyan("") === "" ? token.raw : cyan(token.text);
    case "link":
    case "image":
      return token.raw === token.text ? token.text : `${inline(token.tokens)} ${dim(`(${token.href})`)}`;
    case "br":
      return "\n";
    case "escape":
      return token.text;
    default:
      return "tokens" in token && token.tokens ? inline(token.tokens) : token.raw;
  }
}

function list({ items, ordered, start, loose }: Tokens.List, width: number): string[] {
  return items.flatMap((item, at) => {
    const bullet = ordered ? `${Number(start) + at}. ` : "• ";
    const mark = item.task ? `${bullet}[${item.checked ? "x" : " "}] ` : bullet;
    const parts = item.tokens.filter(({ type }) => type !== "checkbox");
    if (mark.length + 2 > width) return wrap(item.raw.trimEnd(), width);
    const lines = blocks(parts, width - mark.length, loose);
    return [...(loose && at > 0 ? [""] : []), ...hang(dim(mark), lines.length > 0 ? lines : [""])];
  });
}

/** A table that is too wide becomes one record for each row. */
function table({ header, rows }: Tokens.Table, width: number): string[] {
  const names = header.map(({ tokens }) => bold(inline(tokens)));
  const body = rows.map((row) => row.map(({ tokens }) => inline(tokens)));
  const widths = names.map((name, at) =>
    body.reduce((most, row) => Math.max(most, stringWidth(row[at] ?? "")), stringWidth(name)),
  );
  if (body.length > 0 && widths.reduce((sum, each) => sum + each + 2, -2) > width) {
    return body.flatMap((row) => ["", ...row.flatMap((cell, at) => wrap(`${names[at]}: ${cell}`, width))]).slice(1);
  }
  const padded = (row: string[]): string =>
    row.map((cell, at) => cell + " ".repeat((widths[at] ?? 0) - stringWidth(cell))).join("  ");
  return [names, widths.map((each) => dim("─".repeat(each))), ...body].flatMap((row) =>
    wrap(padded(row).trimEnd(), width),
  );
}

/** Below this there is no room left to indent. */
const NARROWEST = 8;

function block(token: MarkedToken, width: number): string[] {
  if (width < NARROWEST && token.type !== "space") return wrap(token.raw.trimEnd(), width);
  switch (token.type) {
    case "space":
      return [];
    case "heading":
      return wrap(bold(inline(token.tokens)), width);
    case "code":
      // Nothing is drawn beside code, so that it can be copied.
      return token.text.split("\n").flatMap((line) => rowsOf(line, width - 2).map((row) => row && `  ${cyan(row)}`));
    case "blockquote":
      return blocks(token.tokens, width - 2).map((line) => dim("│ ") + line);
    case "list":
      return list(token, width);
    case "table":
      return table(token, width);
    case "hr":
      return [dim("───")];
    default:
      return wrap(inlineToken(token).trimEnd(), width);
  }
}

function blocks(tokens: readonly Token[], width: number, spaced = true): string[] {
  const parts = (tokens as MarkedToken[]).map((token) => block(token, width)).filter((lines) => lines.length > 0);
  return parts.flatMap((lines, at) => (spaced && at > 0 ? ["", ...lines] : lines));
}

/** Takes clean text. */
export function markdown(text: string, width: number): string[] {
  try {
    return blocks(Lexer.lex(text), width);
  } catch {
    // The Markdown is nested more deeply than the call stack allows.
    return wrap(text, width);
  }
}

/** How much of a growing text is whole blocks, which what follows can't change. */
export function settledLength(text: string): number {
  if (!text.includes("\n\n")) return 0;
  try {
    const last = Lexer.lex(text).findLast(({ type }) => type !== "space");
    const start = last ? text.lastIndexOf(last.raw.trimEnd()) : 0;
    return text.slice(0, Math.max(0, start)).endsWith("\n\n") ? start : 0;
  } catch {
    return 0;
  }
}
