import { finished } from "node:stream/promises";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { oneLine, tail } from "../../base/text.js";
import { settlesWithin } from "../../base/wait.js";
import type { Process } from "../../workspace/workspace.js";

const DRAIN_MS = 1000;

/** The SDK's own stdio transport starts its server on the host. This one talks to a process in the sandbox. */
export class ProcessTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly #process: Process;
  readonly #buffer: ReadBuffer;
  #stderr = "";
  #ending: string | undefined;

  constructor(process: Process, maxMessageBytes: number) {
    this.#process = process;
    this.#buffer = new ReadBuffer({ maxBufferSize: maxMessageBytes });
  }

  /** Why the server ended, with the end of its stderr. Undefined while it runs. */
  get ending(): string | undefined {
    const said = oneLine(this.#stderr, 600);
    return this.#ending && said ? `${this.#ending}, saying: ${said}` : this.#ending;
  }

  async start(): Promise<void> {
    const { stdin, stdout, stderr, exited } = this.#process;
    // A broken pipe means that the server is ending, which `exited` reports.
    for (const stream of [stdin, stdout, stderr]) stream.on("error", () => undefined);
    stderr.on("data", (chunk: Buffer) => {
      this.#stderr = tail(this.#stderr + chunk.toString(), 600);
    });
    stdout.on("data", (chunk: Buffer) => this.#receive(chunk));
    const drained = Promise.allSettled([finished(stdout), finished(stderr)]);
    const ended = async (code: number | null): Promise<void> => {
      // Its last output can arrive after its exit, and a child that it left can hold the pipes open for ever.
      await settlesWithin(drained, DRAIN_MS);
      this.#ending ??= code === null ? "it was stopped" : `it exited with code ${code}`;
      this.onclose?.();
    };
    exited.then(ended, () => ended(null));
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#process.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#process.stdin.end();
    await this.#process.kill();
  }

  #receive(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      this.#ending ??= "it sent a message past the limit on output";
      this.close().catch(() => undefined);
      return;
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        // Servers log to stdout by mistake. The bad line has left the buffer, so go on with the next.
        this.onerror?.(error as Error);
      }
    }
  }
}
