import type {
  LanguageModelV3CallOptions,
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
} from "@ai-sdk/provider";
import type { Settings } from "../../config/settings.js";
import type { Dialect } from "../dialect.js";

const LIFTED = '<perdure kind="files">These files belong to the tool results above.</perdure>';
const BRIDGE: LanguageModelV3Message = { role: "assistant", content: [{ type: "text", text: "I have the results." }] };

/** Refusals that show what a server wants. Nothing else tells one Chat Completions server from another. */
const LESSONS = [
  ["alternate", /role '?user'? after role '?tool|roles must alternate|successive user/i],
  ["completionTokens", /max_tokens.{0,80}max_completion_tokens/i],
] as const;

/** A Chat Completions result is text only, so its images follow in a user message. */
export function liftResultMedia(prompt: LanguageModelV3Prompt): LanguageModelV3Prompt {
  let files: LanguageModelV3FilePart[] = [];
  return prompt.flatMap((message, at): LanguageModelV3Message[] => {
    if (message.role !== "tool") return [message];
    const isText = message.content.every((part) => part.type !== "tool-result" || part.output.type !== "content");
    if (isText && files.length === 0) return [message];
    const content = message.content.map((part) => {
      if (part.type !== "tool-result" || part.output.type !== "content") return part;
      const texts: string[] = [];
      for (const item of part.output.value) {
        if (item.type === "text") texts.push(item.text);
        if (item.type === "image-data" || item.type === "file-data") files.push({ ...item, type: "file" });
      }
      return { ...part, output: { type: "text" as const, value: texts.join("\n") || "The file follows." } };
    });
    if (files.length === 0 || prompt[at + 1]?.role === "tool") return [{ ...message, content }];
    const lifted: LanguageModelV3Message = { role: "user", content: [{ type: "text", text: LIFTED }, ...files] };
    files = [];
    return [{ ...message, content }, lifted];
  });
}

/** For servers that take a user message only after the assistant's. */
function alternate(prompt: LanguageModelV3Prompt): LanguageModelV3Prompt {
  const turns: LanguageModelV3Prompt = [];
  for (const message of prompt) {
    const last = turns.at(-1);
    if (message.role === "user" && last?.role === "user") {
      turns[turns.length - 1] = { ...last, content: [...last.content, ...message.content] };
      continue;
    }
    if (message.role === "user" && last?.role === "tool") turns.push(BRIDGE);
    turns.push(message);
  }
  return turns;
}

export function chatDialect(family: string, modelId: string, reasoning: Settings["reasoning"]): Dialect {
  const learnt = new Set<(typeof LESSONS)[number][0]>();
  return {
    refusesPdf: true,
    thinkTags: true,
    fillsWindow: family === "ollama",
    // Local servers turn a schema into a grammar, and fail on many patterns. Gemini keeps its rules behind a proxy.
    schemas: { inWords: ["pattern"], typed: modelId.includes("gemini") },
    shape(call): LanguageModelV3CallOptions {
      const lifted = liftResultMedia(call.prompt);
      const prompt = learnt.has("alternate") ? alternate(lifted) : lifted;
      const limit = learnt.has("completionTokens") ? "max_completion_tokens" : "max_tokens";
      const chat = { reasoning_effort: reasoning === "off" ? "none" : reasoning, [limit]: call.maxOutputTokens };
      return { ...call, prompt, maxOutputTokens: undefined, providerOptions: { chat } };
    },
    learn(refusal): boolean {
      const lesson = LESSONS.find(([, signal]) => signal.test(refusal));
      if (lesson) learnt.add(lesson[0]);
      return lesson !== undefined;
    },
  };
}
