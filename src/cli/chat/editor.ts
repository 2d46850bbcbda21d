import stringWidth from "string-width";
import type { Stroke } from "./keyboard.js";
import type { Frame } from "./screen.js";
import { clean, rowsOf } from "./style.js";

const GRAPHEMES = new Intl.Segmenter();
/** How far to look for the end of a character or a word. */
const NEAR = 200;

/** The message that is being written, with the usual keys of a shell's line editor. */
export class Editor {
  #before = "";
  #after = "";
  #history: string[] = [];
  /** While the history is browsed: how many entries back, and what was being written. */
  #browsing: { back: number; draft: string } | undefined;
  #killed = "";

  get text(): string {
    return this.#before + this.#after;
  }

  get beforeCursor(): string {
    return this.#before;
  }

  /** Puts `text` in place of the last `length` characters before the cursor. */
  replace(length: number, text: string): void {
    this.#before = this.#before.slice(0, this.#before.length - length) + text;
  }

  set(text: string): void {
    this.#before = text;
    this.#after = "";
  }

  /** Puts earlier messages behind what has been typed here. */
  recall(texts: readonly string[]): void {
    this.#history = [...new Set([...texts, ...this.#history].reverse())].reverse();
  }

  /** Empties the editor. The history keeps the text, unless it is a mere y or n. */
  take(): string {
    const { text } = this;
    if (text.trim().length > 1) this.#history = [...this.#history.filter((other) => other !== text), text];
    this.#browsing = undefined;
    this.set("");
    return text;
  }

  /** Turns a backslash before the cursor into a line break, for terminals that have no key for one. */
  continueLine(): boolean {
    if (!this.#before.endsWith("\\")) return false;
    this.#before = `${this.#before.slice(0, -1)}\n`;
    return true;
  }

  press({ text, key }: Stroke): void {
    if (text !== undefined) this.#before += text;
    else if (key === "alt+enter") this.#before += "\n";
    else if (key === "ctrl+y") this.#before += this.#killed;
    else if (key === "up" || key === "ctrl+p") this.#step(-1);
    else if (key === "down" || key === "ctrl+n") this.#step(1);
    else if (key === "backspace") this.#erase(this.#toCharacter(-1));
    else if (key === "delete" || key === "ctrl+d") this.#erase(this.#toCharacter(1));
    else if (key === "ctrl+w" || key === "alt+backspace") this.#killed = this.#erase(this.#toWord(-1));
    else if (key === "alt+d") this.#killed = this.#erase(this.#toWord(1));
    else if (key === "ctrl+u") this.#killed = this.#erase(this.#toLineStart());
    else if (key === "ctrl+k") this.#killed = this.#erase(this.#toLineEnd());
    else this.#move(this.#motionOf(key));
  }

  /** At most `height` rows around the cursor. `hidden` counts the lines that have none of them. */
  layout(width: number, height: number): Frame & { hidden: number } {
    const earlier = this.#before.split("\n");
    const lines = this.text.split("\n");
    const at = earlier.length - 1;
    const rowsIn = (from: number, to: number): { text: string; line: number }[] =>
      lines
        .slice(from, to)
        .flatMap((line, nth) => rowsOf(clean(line), width).map((text) => ({ text, line: from + nth })));
    const above = rowsIn(Math.max(0, at - height), at);
    const lead = rowsOf(clean(earlier[at] ?? ""), width);
    const rows = [...above, ...rowsIn(at, at + height)];
    const row = above.length + lead.length - 1;
    const top = Math.max(0, Math.min(row - Math.floor(height / 2), rows.length - height));
    const shown = rows.slice(top, top + height);
    return {
      lines: shown.map(({ text }) => text),
      row: row - top,
      column: stringWidth(lead.at(-1) ?? ""),
      hidden: lines.length - new Set(shown.map(({ line }) => line)).size,
    };
  }

  #motionOf(key: string): number {
    if (key === "left" || key === "ctrl+b") return this.#toCharacter(-1);
    if (key === "right" || key === "ctrl+f") return this.#toCharacter(1);
    if (key === "ctrl+left" || key === "alt+left" || key === "alt+b") return this.#toWord(-1);
    if (key === "ctrl+right" || key === "alt+right" || key === "alt+f") return this.#toWord(1);
    if (key === "home" || key === "ctrl+a") return this.#toLineStart();
    return key === "end" || key === "ctrl+e" ? this.#toLineEnd() : 0;
  }

  // Distances from the cursor, negative to its left.

  #toCharacter(direction: 1 | -1): number {
    const near = direction > 0 ? this.#after.slice(0, NEAR) : this.#before.slice(-NEAR);
    const found = GRAPHEMES.segment(near).containing(direction > 0 ? 0 : near.length - 1);
    return direction * (found?.segment.length ?? 0);
  }

  #toWord(direction: 1 | -1): number {
    const word = direction > 0 ? /^\s*\S*/.exec(this.#after) : /\S*\s*$/.exec(this.#before.slice(-NEAR));
    return direction * (word?.[0].length ?? 0);
  }

  #toLineStart(): number {
    return this.#before.lastIndexOf("\n") + 1 - this.#before.length;
  }

  #toLineEnd(): number {
    return `${this.#after}\n`.indexOf("\n");
  }

  #move(distance: number): void {
    const { text } = this;
    const cursor = this.#before.length + distance;
    this.#before = text.slice(0, cursor);
    this.#after = text.slice(cursor);
  }

  #erase(distance: number): string {
    if (distance < 0) this.#move(distance);
    const erased = this.#after.slice(0, Math.abs(distance));
    this.#after = this.#after.slice(erased.length);
    return erased;
  }

  /** Onto the next or previous line, as near to the same column as it is long. */
  #changeLine(direction: 1 | -1): void {
    const column = -this.#toLineStart();
    this.#move(direction > 0 ? this.#toLineEnd() + 1 : -column - 1);
    this.#move(this.#toLineStart());
    const lead = this.#after.slice(0, Math.min(column, this.#toLineEnd()));
    this.#move(lead.isWellFormed() ? lead.length : lead.length - 1);
  }

  /** Up or down. A recalled entry is passed in one step, however many lines it has. */
  #step(direction: 1 | -1): void {
    const untouched = this.#browsing && this.#before === this.#history.at(-this.#browsing.back);
    const isInText = (direction > 0 ? this.#after : this.#before).includes("\n") && !untouched;
    if (isInText) this.#changeLine(direction);
    else this.#browse(direction);
  }

  #browse(direction: 1 | -1): void {
    const { back, draft } = this.#browsing ?? { back: 0, draft: this.text };
    const next = back - direction;
    if (next < 0 || next > this.#history.length) return;
    this.#browsing = next === 0 ? undefined : { back: next, draft };
    this.set(next === 0 ? draft : (this.#history.at(-next) ?? ""));
  }
}
