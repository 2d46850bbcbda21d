import { stripVTControlCharacters } from "node:util";
import { describeOutage } from "../api/outage.js";
import { elapsedText } from "../api/progress.js";
import type { ProgressItem, StreamItem } from "../api/views.js";
import { oneLine } from "../base/text.js";
import { callsOf, textOf } from "../session/format/calls.js";
import type { EntryOf } from "../session/format/events.js";
import { callLine } from "../tools/call-line.js";
import { note, printable } from "./output.js";

function lineFor(item: StreamItem): string | undefined {
  switch (item.type) {
    case "call_finished":
      return item.status === "ok"
        ? undefined
        : `  ${item.status}: ${oneLine(stripVTControlCharacters(item.output), 200)}`;
    case "model_failed":
      return item.failure.kind === "transient" || item.failure.kind === "unusable"
        ? `The model call failed: ${oneLine(item.failure.message, 200)}`
        : undefined;
    case "retry_scheduled":
      // The failure itself is on the line above.
      return describeOutage({ ...item, cause: "" }).trim();
    case "notice":
      return item.audience === "model" ? undefined : item.text;
    case "recovered":
      return "The last process stopped during this run. Going on from its last stored step.";
    case "compacted":
      return `Compacted the context from ${item.tokensBefore} to ${item.tokensAfter} tokens.`;
    default:
      return undefined;
  }
}

/** Tells what a run is doing, on stderr. A terminal also gets the model's text as it is written. */
export class Progress {
  /** The text of the last reply, if it was shown as it was written. */
  streamed = "";
  #partial = "";
  #continues = false;
  #hasStatus = false;

  show(item: StreamItem | ProgressItem): void {
    this.#clearStatus();
    if (item.type === "progress") this.#showStatus(item);
    else if (item.type === "delta") {
      if (item.kind === "text" && process.stderr.isTTY) this.#write(item.text);
    } else if (item.type === "reply") this.#showReply(item);
    else {
      const line = lineFor(item);
      if (line === undefined) return;
      this.endLine();
      note(line);
    }
  }

  endLine(): void {
    this.#clearStatus();
    if (this.#partial !== "" && !this.#partial.endsWith("\n")) process.stderr.write("\n");
    this.#partial = "";
  }

  /** One row that is written over. Wrapping is off meanwhile, since a second row could not be erased. */
  #showStatus({ elapsedMs, output, step }: ProgressItem): void {
    if (process.env.TERM === "dumb" || this.#partial !== "") return;
    const text = oneLine(`${elapsedText(elapsedMs)} ${step ?? output?.split("\n").at(-1) ?? ""}`, 200);
    process.stderr.write(`\x1b[?7l  ${printable(text)}\x1b[?7h\r`);
    this.#hasStatus = true;
  }

  #clearStatus(): void {
    if (this.#hasStatus) process.stderr.write("\x1b[K");
    this.#hasStatus = false;
  }

  #write(text: string): void {
    this.#partial += text;
    process.stderr.write(printable(text));
  }

  #showReply({ parts, unfinished = false }: EntryOf<"reply">): void {
    const calls = callsOf(parts);
    this.streamed = (this.#continues ? this.streamed : "") + this.#partial;
    this.#continues = unfinished;
    this.endLine();
    // The reply that ends the run is its result, which goes to stdout.
    if (calls.length > 0 && this.streamed === "") {
      for (const part of parts) if (part.type === "text" && part.text.trim() !== "") note(part.text.trim());
      // The newest Claude models write their notes between calls as the last of their reasoning.
      const thought = textOf(parts).trim() === "" && textOf(parts, "reasoning").trim().split("\n").at(-1);
      if (thought) note(oneLine(thought, 200));
    }
    for (const { name, args } of calls) note(`> ${callLine(name, args)}`);
  }
}
