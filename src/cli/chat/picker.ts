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

/** What takes the keys and the frame until it is answered. */
export interface Modal {
  press(stroke: Stroke): void;
  frame(width: number, height: number): Frame;
}

function frameOf(title: string, typed: string, rows: readonly string[], help: string, width: number): Frame {
  const input = `${cyan("›")} ${typed}`;
  const lines = ["", bold(fit(title, width)), input, ...rows, dim(fit(`  ${help}`, width))];
  return { lines, row: 2, column: stringWidth(input) };
}

/** A list that typing narrows down. */
export function picker<T>(title: string, choices: readonly Choice<T>[], done: (value: T) => void): Modal {
  let filter = "";
  let matches = choices;
  let at = 0;
  return {
    press({ text, key }): void {
      const chosen = matches[at];
      if (key === "enter" && chosen) done(chosen.value);
      else if (key === "up" || key === "ctrl+p") at = Math.max(0, at - 1);
      else if (key === "down" || key === "ctrl+n") at = Math.max(0, Math.min(matches.length - 1, at + 1));
      else if (text !== undefined || key === "backspace") {
        filter = text === undefined ? [...filter].slice(0, -1).join("") : filter + text;
        const words = filter.toLowerCase().split(/\s+/);
        matches = choices.filter(({ label, detail = "" }) =>
          words.every((word) => `${label} ${detail}`.toLowerCase().includes(word)),
        );
        at = 0;
      }
    },
    frame(width, height): Frame {
      const room = Math.max(1, Math.min(MOST_ROWS, height - 4));
      const top = Math.max(0, Math.min(at - Math.floor(room / 2), matches.length - room));
      const rows = matches.slice(top, top + room).map(({ label, detail = "" }, nth) => {
        const right = fit(detail, Math.floor(width / 2) - 2);
        const left = fit(label, width - 4 - stringWidth(right));
        const gap = " ".repeat(Math.max(2, Math.min(width, 90) - 2 - stringWidth(left + right)));
        return (top + nth === at ? cyan(`▸ ${bold(left)}`) : `  ${left}`) + (right && gap + dim(right));
      });
      const place = matches.length === 0 ? "Nothing matches" : `${at + 1} of ${matches.length}`;
      const help = `${place} · Enter picks · Esc goes back · type to filter`;
      return frameOf(title, fit(filter, width - 2), rows, help, width);
    },
  };
}

/** Takes a line that is never shown, and is kept in no history. */
export function secretInput(title: string, done: (value: string) => void): Modal {
  let secret = "";
  return {
    press({ text, key }): void {
      if (key === "enter") done(secret);
      else if (key === "backspace") secret = secret.slice(0, -1);
      else if (key === "ctrl+u") secret = "";
      else secret += text ?? "";
    },
    frame(width): Frame {
      const dots = "•".repeat(Math.min(secret.length, 20, width - 2));
      return frameOf(title, dots, [], "It is not shown · Enter stores it · Esc goes back", width);
    },
  };
}
