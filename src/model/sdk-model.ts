import type { LanguageModelV3, LanguageModelV3Message, LanguageModelV3ToolResultOutput } from "@ai-sdk/provider";
import type { LanguageModelV4 } from "../api/sdk-model.js";

// Of what we send and read, versions 3 and 4 of the AI SDK's model interface differ only in how a file is given.

function outputForV4(output: LanguageModelV3ToolResultOutput): unknown {
  if (output.type !== "content") return output;
  const value = output.value.map((item) =>
    item.type === "image-data" || item.type === "file-data"
      ? { ...item, type: "file", data: { type: "data", data: item.data } }
      : item,
  );
  return { ...output, value };
}

function messageForV4(message: LanguageModelV3Message): unknown {
  if (message.role === "system") return message;
  const content = message.content.map((part) => {
    if (part.type === "file") return { ...part, data: { type: "data", data: part.data } };
    return part.type === "tool-result" ? { ...part, output: outputForV4(part.output) } : part;
  });
  return { ...message, content };
}

export function fromV4(model: LanguageModelV4): LanguageModelV3 {
  const doStream: LanguageModelV3["doStream"] = (call) =>
    model.doStream({ ...call, prompt: call.prompt.map(messageForV4) } as never) as ReturnType<typeof doStream>;
  return {
    specificationVersion: "v3",
    provider: model.provider,
    modelId: model.modelId,
    supportedUrls: {},
    ...("contextWindow" in model && { contextWindow: model.contextWindow }),
    doStream,
    doGenerate: () => Promise.reject(new Error("Perdure only streams.")),
  };
}
