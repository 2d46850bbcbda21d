import type { AskWindow } from "./server-window.js";

export interface WindowSpec {
  /** From the settings, the catalogue or the family. It holds until the server says otherwise. */
  assumed: number;
  /** The longest reply that the family's current models all allow. */
  mostOutput: number;
  ask?: AskWindow;
}

/** The instructions, the tools and a few files that were read fill this much. */
const WORKABLE = 16_000;
/** While a server is down, a guess that is too small would compact a session for nothing. */
const WHILE_UNKNOWN = 1_000_000;
const LOCAL_MOST_OUTPUT = 16_000;
const SMALLEST = 1000;

/** Refusals that state the most that one request may hold. */
const STATED_LIMITS = [
  /Request too large for .{0,200}Limit (\d+), Requested/,
  /maximum context length is (\d+) tokens/,
  /context length is only (\d+) tokens/,
  /available context size \((\d+) tokens\)/,
];

/** How many tokens a model takes, as far as is known by now. */
export class ModelWindow {
  #ask: AskWindow | undefined;
  #answer: { window: number; howToRaise: string } | undefined;
  #stated = Number.POSITIVE_INFINITY;
  /** The server was asked, and has yet to answer. */
  isPending = false;

  constructor(private readonly spec: WindowSpec) {
    this.#ask = spec.ask;
  }

  get size(): number {
    return Math.min(this.#answer?.window ?? (this.isPending ? WHILE_UNKNOWN : this.spec.assumed), this.#stated);
  }

  /** A local model's window is small, and its thinking comes out of the reply's share. */
  get maxOutput(): number {
    const [share, most] = this.#answer ? [4, LOCAL_MOST_OUTPUT] : [8, this.spec.mostOutput];
    return Math.max(1, Math.min(Math.floor(this.size / share), most));
  }

  async measure(mayLoad: boolean, signal: AbortSignal): Promise<void> {
    const answer = await this.#ask?.(mayLoad, signal);
    if (typeof answer === "object") {
      if (answer.window !== this.#answer?.window) this.#stated = Number.POSITIVE_INFINITY;
      this.#answer = answer;
    } else if (answer === "silent" && !this.#answer) this.#ask = undefined;
    if (mayLoad || answer !== "unready") this.isPending = answer === "unready" && !this.#answer;
  }

  /** A server that has replied to a request is up. If it still can't say, it never will. */
  async settle(signal: AbortSignal): Promise<void> {
    if (this.isPending) await this.measure(true, signal);
    if (this.isPending && !signal.aborted) this.#ask = undefined;
    this.isPending = false;
  }

  warning(id: string): string | undefined {
    if (!this.#answer || this.#answer.window >= WORKABLE) return undefined;
    const { window, howToRaise } = this.#answer;
    return `${id} has a window of only ${window} tokens, which is too small for work with tools. ${howToRaise}`;
  }

  /** Reads an overflow. True when it states a smaller limit than was known. */
  learn(refusal: string): boolean {
    const limit = Number(STATED_LIMITS.map((form) => form.exec(refusal)?.[1]).find(Boolean));
    if (!(limit >= SMALLEST && limit < this.size)) return false;
    this.#stated = limit;
    return true;
  }
}
