// `--release` runs this against 0.1.0 too, so later exports are imported where they are used.

import type { LanguageModelV3, LanguageModelV3Prompt, LanguageModelV3StreamPart } from "@ai-sdk/provider";
import { defineTool, openRuntime, type Runtime } from "perdure";
import { z } from "zod";
import type { Conversation, Open, Script } from "../contender.js";

function charactersIn(prompt: LanguageModelV3Prompt): number {
  let characters = 0;
  for (const { content } of prompt) {
    if (typeof content === "string") characters += content.length;
    else {
      for (const part of content) {
        if (part.type === "text") characters += part.text.length;
        if (part.type === "tool-result" && part.output.type === "text") characters += part.output.value.length;
      }
    }
  }
  return characters;
}

function partsOf(
  { text, callId, inputTokens, outputTokens }: ReturnType<Script["reply"]>,
  toolName: string,
): LanguageModelV3StreamPart[] {
  const usage = {
    inputTokens: { total: inputTokens, noCache: inputTokens, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: outputTokens, text: outputTokens, reasoning: 0 },
  };
  const content: LanguageModelV3StreamPart[] = text
    ? [
        { type: "text-start", id: "0" },
        { type: "text-delta", id: "0", delta: text },
        { type: "text-end", id: "0" },
      ]
    : [{ type: "tool-call", toolCallId: callId, toolName, input: '{"key":"next"}' }];
  content.push({ type: "finish", usage, finishReason: { unified: text ? "stop" : "tool-calls", raw: undefined } });
  return content;
}

function modelOf(script: Script): LanguageModelV3 {
  return {
    specificationVersion: "v3",
    provider: "bench",
    modelId: "instant",
    supportedUrls: {},
    doGenerate: () => Promise.reject(new Error("Perdure only streams.")),
    async doStream({ prompt, tools }) {
      const kind = !tools?.length ? "summary" : prompt.at(-1)?.role === "tool" ? "answer" : "call";
      const parts = partsOf(script.reply({ kind, characters: charactersIn(prompt) }), script.tool.name);
      const stream = new ReadableStream<LanguageModelV3StreamPart>({
        start(controller) {
          for (const part of parts) controller.enqueue(part);
          controller.close();
        },
      });
      return { stream };
    },
  };
}

// Node loads its web streams at first use. A provider's package would have done that when it was imported.
void ReadableStream;

/** A runtime of its own, so that the workload's requests offer no second tool. */
async function openForWaiters(home: string): Promise<Runtime> {
  const { scriptedModel } = await import("perdure/testing");
  const wait = defineTool({
    name: "wait",
    description: "Waits.",
    input: z.object({}),
    afterCrash: "rerun",
    run: (_, call) => call.waitFor(call.session, { timeoutMs: 365 * 86_400_000 }),
  });
  return openRuntime({ home, model: scriptedModel([{ calls: [{ name: "wait" }] }]), tools: [wait] });
}

export const open: Open = async (home, script, { timers, hooks }) => {
  const input = z.object({ key: z.string() });
  const lookup = defineTool({ ...script.tool, input, afterCrash: "rerun", readOnly: true, run: () => script.result() });
  const idle = {
    context: async () => ({}),
    beforeModel: async () => {},
    beforeTool: async () => {},
    afterTool: async () => {},
  };
  const runtime = await openRuntime({
    home,
    model: modelOf(script),
    ...(hooks
      ? { agents: [(await import("perdure")).defineAgent({ name: "bench", tools: [lookup], ...idle })] }
      : { tools: [lookup] }),
    instructions: script.instructions,
    contextWindow: script.window,
    serve: timers,
  });
  const sessions = runtime.sessions();

  function conversation(name: string): Conversation {
    const session = runtime.session(name);
    return {
      turn: async () => void (await session.ask(script.question())),
      async forker() {
        const { id } = await session.get();
        return () => sessions.fork(id);
      },
    };
  }

  let waiting: Promise<Runtime> | undefined;
  const newId = (): string => `session-${crypto.randomUUID()}`;
  return {
    main: async () => conversation("main"),
    another: async () => conversation(newId()),
    async addSleeper() {
      const { id } = await sessions.create();
      await sessions.schedule(id, { prompt: "Wake up.", at: "365d" });
    },
    async addWaiter() {
      waiting ??= openForWaiters(home);
      const { status } = await (await waiting).session(newId()).ask("Wait.");
      if (status !== "waiting") throw new Error(`A session that should wait is ${status}.`);
    },
    firstPage: async () => (await sessions.list({ limit: 100 })).sessions.length,
    // A search first brings the index up to date.
    catchUp: async () => void (await sessions.search("zyzzyva")),
    async close() {
      await (await waiting)?.close();
      await runtime.close();
    },
  };
};
