import { emitKeypressEvents, type Interface, type Key } from "node:readline";

/** Typed or pasted text, or a key such as `ctrl+c`, `alt+left` or `enter`. */
export type Stroke = { text: string; key?: undefined } | { key: string; text?: undefined };

const BRACKETED_PASTE = { on: "\x1b[?2004h", off: "\x1b[?2004l" };
/** Sent by the terminals that tell Shift-Enter from Enter by default. */
const SHIFT_ENTER = "\x1b[13;2u";

function strokeOf({ name, ctrl, meta, sequence = "" }: Key): Stroke {
  if (sequence === SHIFT_ENTER) return { key: "alt+enter" };
  if (!/\p{Cc}/u.test(sequence)) return { text: sequence };
  if (name === "escape") return { key: name };
  return { key: `${ctrl ? "ctrl+" : meta ? "alt+" : ""}${name === "return" ? "enter" : name}` };
}

/** Reads the terminal key by key. A paste is one stroke, so its line breaks send nothing. */
export class Keyboard {
  #pasted: string | undefined;

  constructor(onStroke: (stroke: Stroke) => void) {
    // Node reads only this field, whose default makes Escape take half a second.
    emitKeypressEvents(process.stdin, { escapeCodeTimeout: 50 } as unknown as Interface);
    process.stdin.on("keypress", (_text: unknown, key: Key) => {
      const stroke = this.#read(key);
      if (stroke) onStroke(stroke);
    });
  }

  take(): void {
    process.stdin.setRawMode(true).resume();
    process.stdout.write(BRACKETED_PASTE.on);
  }

  release(): void {
    process.stdout.write(BRACKETED_PASTE.off);
    process.stdin.setRawMode(false).pause();
  }

  #read(key: Key): Stroke | undefined {
    const pasted = this.#pasted;
    if (key.name === "paste-start") this.#pasted = "";
    else if (pasted === undefined) return strokeOf(key);
    else if (key.name !== "paste-end") this.#pasted = pasted + key.sequence;
    else {
      this.#pasted = undefined;
      return { text: pasted.replace(/\r\n?/g, "\n") };
    }
    return undefined;
  }
}
