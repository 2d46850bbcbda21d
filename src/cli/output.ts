import { codeOf } from "../base/errors.js";

export interface JsonOption {
  json?: boolean;
}

let printed = false;

/** Shows control characters as symbols, so that text from a model or a file can't steer the terminal. */
export function printable(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(/[^\P{Cc}\n\t]|[\u202A-\u202E\u2066-\u2069]/gu, (char) => {
    const code = char.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : escaped(char);
  });
}

function escaped(char: string): string {
  return `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

function write(text: string): void {
  printed = true;
  process.stdout.write(text);
}

export function hasPrinted(): boolean {
  return printed;
}

/** A result, on stdout. */
export function print(text: string): void {
  if (text !== "") write(printable(text.endsWith("\n") ? text : `${text}\n`));
}

/** A patch or a command's output, which a file or a pipe must get unchanged. */
export function printExact(text: string): void {
  write(process.stdout.isTTY ? printable(text) : text);
}

export function printJson(value: unknown): void {
  write(`${JSON.stringify(value, null, 2).replace(/[\x7F-\x9F]/g, escaped)}\n`);
}

export function printJsonLine(value: unknown): void {
  write(`${JSON.stringify(value).replace(/[\x7F-\x9F\u2028\u2029]/g, escaped)}\n`);
}

/** Prints `value` with `--json`, and otherwise `text`. */
export function printResult(options: JsonOption, value: unknown, text: string): void {
  if (options.json) printJson(value);
  else print(text);
}

let noteTaker: ((text: string) => void) | undefined;

/** For as long as something draws on the terminal, it must place the notes itself. */
export function divertNotes(to: typeof noteTaker): void {
  noteTaker = to;
}

/** Progress or advice, on stderr. */
export function note(text: string): void {
  if (noteTaker) noteTaker(text);
  else process.stderr.write(`${printable(text)}\n`);
}

export function warn(text: string): void {
  note(`warning: ${text}`);
}

/** A reader that leaves early, as `head` does, is no failure and stops no work. */
export function guardOutput(): void {
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error) => {
    if (codeOf(error) === "EPIPE" || process.exitCode === 1) return;
    note(`error: Can't write the output: ${error.message}`);
    process.exitCode = 1;
  });
}

export async function flushOutput(): Promise<void> {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
  // A failed write is reported a tick after its callback.
  await new Promise(setImmediate);
}
