import type { Delta, ReplyPart } from "../session/format/content.js";

// A server with no parser for its model's reasoning leaves that reasoning in the text, between these tags.
const OPEN = "<think>";
const CLOSE = "</think>";

/** Splits streamed text into reasoning and answer. Only a tag that opens the reply counts: later ones are quoted. */
export class ThinkTags {
  #phase: "opening" | "thinking" | "closed" | "answering" = "opening";
  /** Text that may yet turn out to be part of a tag. */
  #held = "";

  push(delta: string): Delta[] {
    const text = this.#held + delta;
    this.#held = "";
    switch (this.#phase) {
      case "opening": {
        const start = text.trimStart();
        if (start.startsWith(OPEN)) return this.#enter("thinking", start.slice(OPEN.length));
        if (!OPEN.startsWith(start)) return this.#enter("answering", text);
        this.#held = text;
        return [];
      }
      case "thinking": {
        const end = text.indexOf(CLOSE);
        if (end >= 0) {
          return [
            { kind: "reasoning", text: text.slice(0, end) },
            ...this.#enter("closed", text.slice(end + CLOSE.length)),
          ];
        }
        const last = text.lastIndexOf("<");
        if (last >= 0 && CLOSE.startsWith(text.slice(last))) this.#held = text.slice(last);
        return [{ kind: "reasoning", text: text.slice(0, text.length - this.#held.length) }];
      }
      case "closed":
        return text.trim() === "" ? [] : this.#enter("answering", text.trimStart());
      case "answering":
        return [{ kind: "text", text }];
    }
  }

  /** What was still held when the stream ended. */
  flush(): Delta {
    const rest: Delta = { kind: this.#phase === "thinking" ? "reasoning" : "text", text: this.#held };
    this.#held = "";
    return rest;
  }

  #enter(phase: "thinking" | "closed" | "answering", rest: string): Delta[] {
    this.#phase = phase;
    return this.push(rest);
  }
}

/** Some chat templates write the opening tag into the prompt, so the reply has only a line with the closing one. */
export function splitUnopened(parts: ReplyPart[]): ReplyPart[] {
  const [first, ...rest] = parts;
  if (first?.type !== "text" || rest.some((part) => part.type === "reasoning")) return parts;
  const end = first.text.search(/^<\/think>$/m);
  const thought = first.text.slice(0, end);
  const isQuoted = thought.includes(OPEN) || thought.split("```").length % 2 === 0;
  if (end < 0 || isQuoted) return parts;
  const answer = first.text.slice(end + CLOSE.length).trimStart();
  const split: Extract<ReplyPart, { text: string }>[] = [
    { type: "reasoning", text: thought },
    { ...first, text: answer },
  ];
  return [...split.filter(({ text }) => text !== ""), ...rest];
}
