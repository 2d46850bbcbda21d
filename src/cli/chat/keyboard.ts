import { EventEmitter } from "node:events";
import { emitKeypressEvents, type Interface, type Key } from "node:readline";
import { StringDecoder } from "node:string_decoder";

/** Typed or pasted text, or a key such as `ctrl+c`, `alt+left` or `enter`. */
export type Stroke = { text: string; pasted?: true; key?: undefined } | { key: string; text?: undefined };

const BRACKETED_PASTE = { on: "\x1b[?2004h", off: "\x1b[?2004l" };
/** Sent by the terminals that tell Shift-Enter from Enter by default. */
const SHIFT_ENTER = "\x1b[13;2u";

/** The pieces of one paste come sooner after each other than this, and so do the keys of someone who is typing. */
const PASTE_GAP_MS = 50;
const TYPING_GAP_MS = 250;

/**
 * Whether text that came in one read was pasted in a terminal that doesn't bracket pastes. It is, if it goes on after a line
 * break, or is a dropped path. Keys also come together when the process was busy, so one break amid typing is Enter.
 */
export function looksPasted(text: string, quietMs: number, afterPaste: boolean): boolean {
  if (text.length < 2 || /[^\P{Cc}\t\r\n]/u.test(text)) return false;
  if (afterPaste && quietMs < PASTE_GAP_MS) return true;
  const breaks = text.match(/[\r\n]+(?=[^\r\n])/g)?.length ?? 0;
  return breaks > 1 || (quietMs > TYPING_GAP_MS && (breaks === 1 || /^(['"]?\/|file:).*\/.*$/.test(text)));
}

function strokeOf({ name, ctrl, meta, shift, sequence = "" }: Key): Stroke {
  if (sequence === SHIFT_ENTER) return { key: "alt+enter" };
  if (!/\p{Cc}/u.test(sequence)) return { text: sequence };
  if (name === "tab" && shift) return { key: "shift+tab" };
  if (name === "escape") return { key: name };
  return { key: `${ctrl ? "ctrl+" : meta ? "alt+" : ""}${name === "return" ? "enter" : name}` };
}

/** Reads the terminal key by key. A paste is one stroke, so its line breaks send nothing. */
export class Keyboard {
  #pasted: string | undefined;

  readonly #keys = new EventEmitter();
  readonly #decoder = new StringDecoder();
  #last = { at: Number.NEGATIVE_INFINITY, wasPaste: false };

  constructor(onStroke: (stroke: Stroke) => void) {
    // Node only listens for "data", and reads only this field, whose default makes Escape take half a second.
    emitKeypressEvents(this.#keys as NodeJS.ReadableStream, { escapeCodeTimeout: 50 } as unknown as Interface);
    this.#keys.on("keypress", (_text: unknown, key: Key) => {
      const stroke = this.#read(key);
      if (stroke) onStroke(stroke);
    });
  }

  take(): void {
    process.stdin.setRawMode(true).on("data", this.#receive).resume();
    process.stdout.write(BRACKETED_PASTE.on);
  }

  release(): void {
    process.stdout.write(BRACKETED_PASTE.off);
    process.stdin.setRawMode(false).off("data", this.#receive).pause();
  }

  readonly #receive = (chunk: Buffer): void => {
    const text = this.#decoder.write(chunk);
    const wasPaste =
      this.#pasted === undefined && looksPasted(text, performance.now() - this.#last.at, this.#last.wasPaste);
    this.#keys.emit("data", wasPaste ? `\x1b[200~${text}\x1b[201~` : text);
    this.#last = { at: performance.now(), wasPaste };
  };

  #read(key: Key): Stroke | undefined {
    const pasted = this.#pasted;
    if (key.name === "paste-start") this.#pasted = "";
    else if (pasted === undefined) return strokeOf(key);
    else if (key.name !== "paste-end") this.#pasted = pasted + key.sequence;
    else {
      this.#pasted = undefined;
      return { text: pasted.replace(/\r\n?/g, "\n"), pasted: true };
    }
    return undefined;
  }
}
