import type { LanguageModelV3Message, LanguageModelV3Prompt, LanguageModelV3ToolResultPart } from "@ai-sdk/provider";
import type { MessageOf, TranscriptMessage } from "../../api/completion.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { Model } from "../../model/model.js";

const OPENING = '<perdure kind="start">The conversation begins.</perdure>';

function invalid(message: string): PerdureError {
  return new PerdureError("invalid", message);
}

function textParts(text: string): { type: "text"; text: string }[] {
  return text.trim() === "" ? [] : [{ type: "text", text: text.toWellFormed() }];
}

function userMessage({ text, attachments = [] }: MessageOf<"user">, model: Model): LanguageModelV3Message {
  const files = attachments.map(({ name, mediaType, data }) => {
    if (!model.accepts(mediaType)) throw invalid(`The model ${model.id} does not take ${mediaType}.`);
    return { type: "file" as const, filename: name, mediaType, data };
  });
  return { role: "user", content: [...textParts(text), ...files] };
}

/** A reply and its results, in the order of its calls. The results that it uses are removed from `results`. */
function replyMessages(
  reply: MessageOf<"assistant">,
  at: number,
  results: MessageOf<"tool">[],
): LanguageModelV3Message[] {
  // Nine letters and digits suit every provider, and a position keeps the id the same from request to request.
  const calls = (reply.calls ?? []).map((call, position) => ({
    call,
    toolCallId: at.toString(36).padStart(5, "0") + position.toString(36).padStart(4, "0"),
    toolName: call.name,
  }));
  const answers = calls.map(({ call, ...wire }): LanguageModelV3ToolResultPart => {
    const found = results.findIndex((result) => result.call === call.id);
    const [result] = found < 0 ? [] : results.splice(found, 1);
    if (!result) throw invalid(`The call ${oneLine(call.id, 80)} has no result directly after its message.`);
    const value = result.text.trim() === "" ? "no output" : result.text.toWellFormed();
    return { type: "tool-result", ...wire, output: { type: "text", value } };
  });
  const made = calls.map(({ call, ...wire }) => ({ type: "tool-call" as const, ...wire, input: call.args }));
  return [
    { role: "assistant", content: [...textParts(reply.text), ...made] },
    { role: "tool", content: answers },
  ];
}

function turns(messages: readonly TranscriptMessage[], model: Model): LanguageModelV3Message[] {
  const prompt: LanguageModelV3Message[] = [];
  for (let at = 0, end = 1; at < messages.length; at = end++) {
    const message = messages[at];
    while (messages[end]?.role === "tool") end++;
    const results = messages.slice(at, end).filter((other) => other.role === "tool");
    if (message?.role === "assistant") prompt.push(...replyMessages(message, at, results));
    if (message?.role === "user") prompt.push(userMessage(message, model));
    // Most providers take instructions only at the front.
    if (message?.role === "system" && message.text.trim() !== "") {
      prompt.push({ role: "user", content: textParts(`<perdure kind="instructions">\n${message.text}\n</perdure>`) });
    }
    const [stray] = results;
    if (stray) throw invalid(`The result for ${oneLine(stray.call, 80)} answers no call in the message before it.`);
  }
  return prompt.filter(({ content }) => content.length > 0);
}

/** The request that every provider accepts for a transcript, or an error that says why there is none. */
export function promptOf(
  instructions: string | undefined,
  messages: readonly TranscriptMessage[],
  model: Model,
): LanguageModelV3Prompt {
  const first = messages.findIndex(({ role }) => role !== "system");
  const prompt = first < 0 ? [] : turns(messages.slice(first), model);
  if (prompt.length === 0 || prompt.at(-1)?.role === "assistant") {
    throw invalid("The conversation must end with a user's message that is not blank, or with a tool's result.");
  }
  if (prompt[0]?.role === "assistant") prompt.unshift({ role: "user", content: textParts(OPENING) });
  const front = [instructions ?? "", ...messages.slice(0, first).map(({ text }) => text)].flatMap(textParts);
  if (front.length > 0) prompt.unshift({ role: "system", content: front.map(({ text }) => text).join("\n\n") });
  return prompt;
}
