import { stripVTControlCharacters } from "node:util";
import colors from "picocolors";
import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";
import { printable } from "../output.js";

export const { bold, dim, italic, strikethrough, cyan, green, red, yellow } = colors.createColors(
  !process.env.NO_COLOR,
);

export type Paint = (text: string) => string;

/** Every text from a model, a file or a person passes through here, so that it is inert and has a known width. */
export function clean(text: string): string {
  return printable(text).replaceAll("\t", "    ");
}

/** A program's output as it would have ended up on a terminal, without its colours and progress bars. */
export function outputLines(output: string): string[] {
  const text = stripVTControlCharacters(output).trimEnd();
  return text === "" ? [] : text.split(/\r*\n/).map((line) => line.slice(line.lastIndexOf("\r") + 1));
}

/** Breaks one line of plain text wherever a row is full. */
export function rowsOf(line: string, width: number): string[] {
  const rows: string[] = [];
  let row = "";
  let used = 0;
  for (const [glyph] of line.matchAll(/\P{M}\p{M}*|\p{M}+/gu)) {
    const cells = glyph.length === 1 && glyph < "\x7f" ? 1 : stringWidth(glyph);
    if (used + cells > width && row !== "") {
      rows.push(row);
      row = "";
      used = 0;
    }
    row += glyph;
    used += cells;
  }
  return [...rows, row];
}

/** Past this, finding the words of a line takes too long. */
const LONGEST_PROSE = 10_000;

/** Breaks clean text, which may be painted, between words. */
export function wrap(text: string, width: number): string[] {
  return text.split("\n").flatMap((line) => {
    if (line.length > LONGEST_PROSE) return rowsOf(stripVTControlCharacters(line), width);
    return stringWidth(line) <= width ? line : wrapAnsi(line, Math.max(2, width), { hard: true }).split("\n");
  });
}

/** Plain text on one row. */
export function fit(text: string, width: number): string {
  const line = clean(text.slice(0, width * 8).replace(/\s*\n\s*/g, " "));
  return rowsOf(line, width).length === 1 ? line : `${rowsOf(line, width - 1)[0]}…`;
}

/** Puts `mark` before the first line, and lines the others up behind it. */
export function hang(mark: string, lines: readonly string[]): string[] {
  const gap = " ".repeat(stringWidth(mark));
  return lines.map((line, at) => (at === 0 ? mark + line : line && gap + line));
}

/** Plain text behind a mark. */
export function paragraph(mark: string, text: string, width: number, paint: Paint = String): string[] {
  return hang(mark, wrap(clean(text), width - stringWidth(mark)).map(paint));
}

/** Rows of a name and its description. A narrow terminal has no room to line the descriptions up. */
export function definitions(rows: readonly (readonly [string, string])[], width: number): string[] {
  const column = Math.max(...rows.map(([name]) => stringWidth(name))) + 2;
  return rows.flatMap(([name, text]) =>
    width - column < 30
      ? wrap(`${cyan(name)}  ${text}`, width - 2).map((line, at) => (at === 0 ? line : `  ${line}`))
      : paragraph(`  ${cyan(name)}${" ".repeat(column - stringWidth(name))}`, text, width),
  );
}
