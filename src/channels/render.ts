import { Lexer, type MarkedToken, type Token, Tokenizer, type Tokens } from "marked";
import { head } from "../base/text.js";
import type { Markup } from "./markup.js";

// Each function returns pieces that fit `room` and close their own markup, so a message may end after any piece.

interface Layout {
  markup: Markup;
  room: number;
  depth: number;
  quoted: boolean;
  /** No platform has a link within a link. */
  linked: boolean;
}

/** A line such as `[ERROR]: failed` would be taken for a link's definition, and not shown. */
class WithoutDefinitions extends Tokenizer {
  override def(): undefined {
    return undefined;
  }
}

/** Formatting that leaves less room than this is dropped. */
const LEAST_ROOM = 200;
const LINKABLE = /^(https?:\/\/|mailto:)/i;
const ENTITIES: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: " " };

/** Joins pieces into as few as fit. */
export function pack(pieces: readonly string[], room: number, separator: string): string[] {
  const packed: string[] = [];
  for (const piece of pieces) {
    const last = packed.at(-1);
    if (last === undefined || last.length + separator.length + piece.length > room) packed.push(piece);
    else packed[packed.length - 1] = last + separator + piece;
  }
  return packed;
}

function cut(text: string, room: number, write: (text: string) => string): string[] {
  const pieces: string[] = [];
  for (let rest = text; rest !== ""; ) {
    let piece = head(rest, room);
    while (write(piece).length > room) piece = head(piece, Math.floor(piece.length * 0.8));
    pieces.push(write(piece));
    rest = rest.slice(piece.length);
  }
  return pieces;
}

function words(text: string, { markup, room, quoted }: Layout): string[] {
  const flowed = quoted ? text.replaceAll("\n", " ") : text;
  return flowed.split(/(?<=\s)/).flatMap((word) => cut(word, room, markup.escape));
}

function wrapped(tokens: readonly Token[], layout: Layout, wrap: (inner: string) => string): string[] {
  const room = layout.room - wrap("").length;
  if (room < LEAST_ROOM) return inline(tokens, layout);
  return pack(inline(tokens, { ...layout, room }), room, "").map((piece) => {
    // Slack and Discord ignore a `*` or `_` with a space on its inner side.
    const inner = piece.trim();
    return inner === "" ? piece : piece.replace(inner, () => wrap(inner));
  });
}

function link({ href, text, tokens }: Tokens.Link | Tokens.Image, layout: Layout): string[] {
  if (layout.linked) return inline(tokens, layout);
  // Other schemes can mention people, as tg://user does. A file's path is worth showing all the same.
  if (!LINKABLE.test(href) || !URL.canParse(href)) {
    const target = href === text || href === "" ? [] : words(text === "" ? href : ` (${href})`, layout);
    return [...inline(tokens, layout), ...target];
  }
  if (href === `mailto:${text}`) return words(text, layout);
  const url = href.replace(/[\s<>|"`\\]/g, encodeURIComponent);
  const bare = layout.markup.link(url, undefined);
  if (bare.length > layout.room / 2) return words(text === href ? href : `${text} (${href})`, layout);
  if (text === href || text === "") return [bare];
  return wrapped(tokens, { ...layout, linked: true }, (inner) => layout.markup.link(url, inner));
}

function inline(tokens: readonly Token[], layout: Layout): string[] {
  return (tokens as readonly MarkedToken[]).flatMap((token): string[] => {
    switch (token.type) {
      case "strong":
      case "em":
      case "del":
        return wrapped(token.tokens, layout, (inner) => layout.markup.style(token.type, inner));
      case "codespan": {
        const code = layout.markup.inlineCode(token.text);
        return code !== undefined && code.length <= layout.room ? [code] : words(token.text, layout);
      }
      case "link":
      case "image":
        return link(token, layout);
      case "checkbox":
        return [];
      case "br":
        return words("\n", layout);
      case "escape":
        return words(token.text, layout);
      case "text":
        return words(
          token.text.replace(
            /&(#?\w+);/g,
            (whole, name: string) => (Object.hasOwn(ENTITIES, name) && ENTITIES[name]) || whole,
          ),
          layout,
        );
      default:
        return words(token.raw, layout);
    }
  });
}

function codeBlock(code: string, language: string, { markup, room }: Pick<Layout, "markup" | "room">): string[] {
  const name = /^[\w+#-]{1,20}/.exec(language)?.[0] ?? "";
  const inside = room - markup.codeBlock("", name).length;
  const lines = code.split(/(?<=\n)/).flatMap((line) => cut(line, inside, markup.escapeCode));
  return pack(lines, inside, "")
    .filter((piece) => piece.trim() !== "")
    .map((piece) => markup.codeBlock(piece.replace(/\n$/, ""), name));
}

/** No platform has tables, so the columns are lined up in a code block. */
function table({ header, rows, raw }: Tokens.Table): string {
  // Markdown drops the cells that a row has too many, as it does when its code holds a `|`.
  const cellsIn = (row: string): number =>
    row
      .trim()
      .replace(/^\||\|$/g, "")
      .split(/(?<!\\)\|/).length;
  if (raw.split("\n").some((row) => cellsIn(row) > header.length)) return raw.trimEnd();
  const cells = [header, ...rows].map((row) => row.map((cell) => cell.text));
  const widths = header.map((_, at) => cells.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), 0));
  const line = (row: string[]): string => row.map((cell, at) => cell.padEnd(Math.min(widths[at] ?? 0, 40))).join(" | ");
  return cells.map((row) => line(row).trimEnd()).join("\n");
}

function list({ items, ordered, start }: Tokens.List, layout: Layout): string[] {
  const pieces = items.flatMap((item, at) => {
    const box = item.task ? (item.checked ? "☑ " : "☐ ") : "";
    const marker = `${"  ".repeat(layout.depth)}${ordered ? `${Number(start) + at}.` : "•"} ${box}`;
    const room = layout.room - marker.length;
    if (room < LEAST_ROOM) return words(item.raw, layout);
    const [first = "", ...rest] = blocks(item.tokens, { ...layout, room, depth: layout.depth + 1, quoted: false });
    return [marker + first, ...rest];
  });
  return pack(pieces, layout.room, "\n");
}

function blocks(tokens: readonly Token[], layout: Layout): string[] {
  const { markup, room, quoted } = layout;
  return (tokens as readonly MarkedToken[]).flatMap((token): string[] => {
    switch (token.type) {
      case "space":
      case "checkbox":
        return [];
      case "code":
        return codeBlock(token.text, token.lang ?? "", layout);
      case "table":
        return codeBlock(table(token), "", layout);
      case "list":
        return list(token, layout);
      case "blockquote":
        return blocks(token.tokens, { ...layout, quoted: true });
      case "hr":
        return ["———"];
      case "heading":
        return wrapped(unbolded(token.tokens), layout, (inner) => markup.style("strong", inner));
      case "paragraph":
      case "text":
        return wrapped(token.tokens ?? [token], layout, quoted ? markup.quote : (inner) => inner);
      default:
        return pack(words(token.raw.trimEnd(), layout), room, "");
    }
  });
}

/** Bold within bold would cancel out. */
function unbolded(tokens: readonly Token[]): Token[] {
  return tokens.flatMap((token) => (token.type === "strong" ? (token.tokens ?? []) : [token]));
}

function messages(pieces: readonly string[], markup: Markup): string[] {
  return pack(pieces, markup.limit, "\n\n").filter((message) => message.trim() !== "");
}

function topLevel(markup: Markup): Layout {
  return { markup, room: markup.limit, depth: 0, quoted: false, linked: false };
}

/** Markdown as messages in a platform's markup, each within its limit and with every mark closed. */
export function renderMarkdown(markdown: string, markup: Markup): string[] {
  try {
    const tokens = Lexer.lex(markdown.toWellFormed(), { gfm: true, tokenizer: new WithoutDefinitions() });
    const rendered = messages(blocks(tokens, topLevel(markup)), markup);
    // Text such as a lone `#` renders to nothing, and must still be sent.
    return rendered.length > 0 ? rendered : renderPlain(markdown, markup);
  } catch (error) {
    // Nesting deep enough to overflow the stack.
    if (error instanceof RangeError) return renderPlain(markdown, markup);
    throw error;
  }
}

export function renderPlain(text: string, markup: Markup): string[] {
  return messages(pack(words(text.toWellFormed(), topLevel(markup)), markup.limit, ""), markup);
}

export function renderCode(code: string, markup: Markup): string[] {
  return codeBlock(code.toWellFormed(), "", topLevel(markup));
}
