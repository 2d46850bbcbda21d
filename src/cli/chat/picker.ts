import stringWidth from "string-width";
import type { Stroke } from "./keyboard.js";
import type { Frame } from "./screen.js";
import { bold, cyan, dim, fit } from "./style.js";

export interface Choice<T> {
  value: T;
  label: string;
  detail?: string;
}

const MOST_ROWS = 10;

/** A list that typing narrows down. */
export class Picker<T> {
  readonly #title: string;
  readonly #choices: readonly Choice<T>[];
  readonly #done: (value: T | undefined) => void;
  #filter = "";
  #at = 0;

  constructor(title: string, choices: readonly Choice<T>[], done: (value: T | undefined) => void) {
    this.#title = title;
    this.#choices = choices;
    this.#done = done;
  }

  press({ text, key }: Stroke): void {
    const matches = this.#matches();
    const chosen = matches[this.#at];
    if (key === "escape" || key === "ctrl+c" || key === "ctrl+d") this.#done(undefined);
    else if (key === "enter" && chosen) this.#done(chosen.value);
    else if (key === "up" || key === "ctrl+p") this.#at = Math.max(0, this.#at - 1);
    else if (key === "down" || key === "ctrl+n") this.#at = Math.max(0, Math.min(matches.length - 1, this.#at + 1));
    else if (text !== undefined || key === "backspace") {
      this.#filter = text === undefined ? [...this.#filter].slice(0, -1).join("") : this.#filter + text;
      this.#at = 0;
    }
  }

  frame(width: number, height: number): Frame {
    const matches = this.#matches();
    const room = Math.max(1, Math.min(MOST_ROWS, height - 4));
    const top = Math.max(0, Math.min(this.#at - Math.floor(room / 2), matches.length - room));
    const rows = matches.slice(top, top + room).map(({ label, detail = "" }, at) => {
      const right = fit(detail, Math.floor(width / 2) - 2);
      const left = fit(label, width - 4 - stringWidth(right));
      const gap = " ".repeat(Math.max(2, Math.min(width, 90) - 2 - stringWidth(left + right)));
      return (top + at === this.#at ? cyan(`▸ ${bold(left)}`) : `  ${left}`) + (right && gap + dim(right));
    });
    const place = matches.length === 0 ? "Nothing matches" : `${this.#at + 1} of ${matches.length}`;
    const filter = `${cyan("›")} ${fit(this.#filter, width - 2)}`;
    const help = dim(fit(`  ${place} · Enter picks · Esc goes back · type to filter`, width));
    return { lines: ["", bold(fit(this.#title, width)), filter, ...rows, help], row: 2, column: stringWidth(filter) };
  }

  #matches(): Choice<T>[] {
    const words = this.#filter.toLowerCase().split(/\s+/);
    return this.#choices.filter(({ label, detail = "" }) => {
      const text = `${label} ${detail}`.toLowerCase();
      return words.every((word) => text.includes(word));
    });
  }
}

/** Takes a line that is never shown, and is kept in no history. */
export class SecretInput {
  readonly #title: string;
  readonly #done: (value: string | undefined) => void;
  #text = "";

  constructor(title: string, done: (value: string | undefined) => void) {
    this.#title = title;
    this.#done = done;
  }

  press({ text, key }: Stroke): void {
    if (key === "escape" || key === "ctrl+c" || key === "ctrl+d") this.#done(undefined);
    else if (key === "enter") this.#done(this.#text);
    else if (key === "backspace") this.#text = this.#text.slice(0, -1);
    else if (key === "ctrl+u") this.#text = "";
    else this.#text += text ?? "";
  }

  frame(width: number): Frame {
    const dots = `${cyan("›")} ${"•".repeat(Math.min(this.#text.length, 20, width - 2))}`;
    const help = dim(fit("  It is not shown · Enter stores it · Esc goes back", width));
    return { lines: ["", bold(fit(this.#title, width)), dots, help], row: 2, column: stringWidth(dots) };
  }
}
