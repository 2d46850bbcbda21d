import type { ElicitResult } from "@modelcontextprotocol/client";
import { type Deferred, deferred, settlesWithin } from "../../base/wait.js";
import type { JsonObject } from "../../session/format/content.js";
import type { Connection } from "./connection.js";
import type { ListedTool } from "./listing.js";

export type Turn = { result: JsonObject } | { question: JsonObject };

/** One `tools/call`. A server older than 2026-07-28 asks its questions while it holds the request open. */
export class OpenRequest {
  /** The run that made it. */
  readonly run: number | undefined;
  /** Set when the server has answered. */
  result: JsonObject | undefined;
  readonly #connection: Connection;
  readonly #stop = new AbortController();
  readonly #ending: Promise<Turn>;
  #asked: { reply: Deferred<ElicitResult>; withdrawn: AbortSignal } | undefined;

  constructor(connection: Connection, tool: ListedTool, params: JsonObject, run: number | undefined) {
    this.run = run;
    this.#connection = connection;
    this.#ending = connection.call(tool, params, this.#stop.signal).then((result) => {
      this.result = result;
      return { result };
    });
    // It may fail while a person is being asked, when nothing awaits it.
    this.#ending.catch(() => this.#stop.abort());
  }

  /** Whether the server still waits for the answer to its question. */
  get isWaiting(): boolean {
    return !this.result && !this.#stop.signal.aborted && this.#asked?.withdrawn.aborted === false;
  }

  /** Gives the answer to the last question, if any, and waits for the result or the next question. */
  async next(answer: ElicitResult | undefined, timeoutMs: number, signal: AbortSignal): Promise<Turn> {
    const asking = deferred<Turn>();
    const stopListening = this.#connection.listen((question, withdrawn) => {
      stopListening();
      this.#asked = { reply: deferred<ElicitResult>(), withdrawn };
      asking.resolve({ question });
      return this.#asked.reply.promise;
    });
    if (answer) this.#asked?.reply.resolve(answer);
    const turn = Promise.race([this.#ending, asking.promise]);
    const inTime = await settlesWithin(turn, timeoutMs, signal).finally(stopListening);
    if (inTime) return turn;
    this.cancel();
    throw new Error(`the call timed out after ${timeoutMs} ms`);
  }

  cancel(): void {
    this.#asked?.reply.resolve({ action: "cancel" });
    this.#stop.abort();
  }
}
