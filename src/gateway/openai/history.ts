import type { MessageOf, TranscriptMessage } from "../../api/completion.js";
import type { PastMessage } from "../../api/local-sessions.js";
import { headAndTail, oneLine } from "../../base/text.js";
import { invalid } from "./errors.js";

const OUTPUT_LENGTH = 30_000;

/** Calls that the caller knows of, each as its name and arguments, by id. */
export type KnownCalls = ReadonlyMap<string, string>;

export function callsIn(messages: readonly TranscriptMessage[]): [string, string][] {
  const calls = messages.flatMap((message) => (message.role === "assistant" && message.calls) || []);
  return calls.map(({ id, name, args }) => [id, `${name} ${JSON.stringify(args)}`]);
}

/** A log holds a result only for a call that is waiting, so any other call and its output are told in words. */
export function outputInWords({ call, text }: MessageOf<"tool">, known: KnownCalls): string {
  const made = known.get(call);
  if (made === undefined) throw invalid("input", `No call ${oneLine(call, 80)} is waiting for an output.`);
  return `Your call of ${made} gave this output:\n${headAndTail(text, OUTPUT_LENGTH)}`;
}

/** Messages that were exchanged elsewhere, as a session takes them. Blank ones are left out. */
export function historyOf(messages: readonly TranscriptMessage[], known: KnownCalls): PastMessage[] {
  return messages
    .map((message): PastMessage => {
      if (message.role === "tool") return { role: "notice", text: outputInWords(message, known) };
      if (message.role !== "user")
        return { role: message.role === "system" ? "notice" : "assistant", text: message.text };
      return { ...message, attachments: message.attachments?.map((file) => ({ name: "image", ...file })) };
    })
    .filter(({ text, attachments = [] }) => text.trim() !== "" || attachments.length > 0);
}
