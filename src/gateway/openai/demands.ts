import type { Sampling, TranscriptMessage } from "../../api/completion.js";
import { isObject, tryParseJson } from "../../base/json.js";
import { callsOf } from "../../session/format/calls.js";
import type { ReplyPart } from "../../session/format/content.js";

// Not every model can be forced to write JSON or to call a tool, and some servers ignore the demand without a word.
// So it is also put in words, and the reply is checked.

const FENCED = /^```(?:json)?\n([\s\S]*)```$/i;

function wantsAnyJson({ responseFormat: format }: Sampling): boolean {
  return format?.type === "json" && format.schema === undefined;
}

export function demandsInWords(sampling: Sampling): TranscriptMessage[] {
  const { toolChoice: choice } = sampling;
  const lines = [
    wantsAnyJson(sampling) && "Write your answer as one JSON object, with no code fence and no other text.",
    choice?.type === "required" && "Your next reply must call one of the tools.",
    choice?.type === "tool" && `Your next reply must call the tool ${choice.toolName}.`,
  ];
  return lines.flatMap((text) => (text ? { role: "system", text } : []));
}

/** Whether text that starts like this should be held back, since it may be JSON in a code fence. */
export function mayBeFenced(sampling: Sampling, start: string): boolean {
  return sampling.responseFormat?.type === "json" && /^\s*(`|$)/.test(start);
}

export function unfenced(text: string): string {
  const inner = FENCED.exec(text.trim())?.[1]?.trim();
  return inner !== undefined && tryParseJson(inner) !== undefined ? inner : text;
}

/** The demands that a whole reply does not meet. */
export function unmetDemands(sampling: Sampling, parts: readonly ReplyPart[], text: string): (keyof Sampling)[] {
  const { toolChoice: choice, responseFormat: format } = sampling;
  const called = callsOf(parts).map(({ name }) => name);
  const json = format?.type === "json" && called.length === 0 ? tryParseJson(text) : {};
  const lacksJson = wantsAnyJson(sampling) ? !isObject(json) : json === undefined;
  const lacksCall =
    choice?.type === "tool" ? !called.includes(choice.toolName) : choice?.type === "required" && called.length === 0;
  return [...(lacksJson ? (["responseFormat"] as const) : []), ...(lacksCall ? (["toolChoice"] as const) : [])];
}
