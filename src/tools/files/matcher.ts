import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { PerdureError } from "../../base/errors.js";
import { settlesWithin } from "../../base/wait.js";

export interface Hit {
  /** The index of the text that matched. */
  index: number;
  line: number;
  /** The line, or the part of a long one around the match. */
  excerpt: string;
  /** It is only near a match. */
  isContext: boolean;
}

// Plain JavaScript, because the thread starts from this text and not from a built file.
const PROGRAM = `
import("node:worker_threads").then(({ parentPort }) => parentPort.on("message", ({ pattern, texts, limit, around }) => {
  const hits = [];
  for (let index = 0; index < texts.length && hits.length < limit; index++) {
    const lines = texts[index].replace(/\\r?\\n$/, "").split(/\\r?\\n/);
    const add = (line, at) => {
      const text = lines[line];
      const from = text.length > 300 ? Math.max(at - 100, 0) : 0;
      const excerpt = (from > 0 ? "…" : "") + text.slice(from, from + 300) + (text.length > from + 300 ? "…" : "");
      hits.push({ index, line: line + 1, excerpt: excerpt.toWellFormed(), isContext: at < 0 });
    };
    let shown = -1;
    let showUntil = -1;
    for (let line = 0; line < lines.length && hits.length < limit; line++) {
      const at = lines[line].search(pattern);
      if (at >= 0) showUntil = line + around;
      if (line > showUntil) continue;
      for (let before = Math.max(shown + 1, line - around); before < line; before++) add(before, -1);
      add(line, at);
      shown = line;
    }
  }
  parentPort.postMessage(hits);
}));`;

/** Runs patterns on a thread of their own, where one that backtracks for ever stalls nothing and can be stopped. */
export class Matcher {
  readonly #worker = new Worker(PROGRAM, { eval: true, execArgv: [] });
  readonly #signal: AbortSignal;
  readonly #patienceMs: number;

  constructor(signal: AbortSignal, patienceMs = 10_000) {
    this.#signal = signal;
    this.#patienceMs = patienceMs;
  }

  async match(pattern: RegExp, texts: readonly string[], limit: number, around = 0): Promise<Hit[]> {
    this.#signal.throwIfAborted();
    this.#worker.postMessage({ pattern, texts, limit, around });
    const answer = once(this.#worker, "message");
    if (await settlesWithin(answer, this.#patienceMs, this.#signal)) return (await answer)[0] as Hit[];
    this.#signal.throwIfAborted();
    throw new PerdureError("limit", "The pattern takes too long to match. Use one with fewer nested repetitions.");
  }

  async close(): Promise<void> {
    await this.#worker.terminate();
  }
}
