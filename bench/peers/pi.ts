import { join } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import * as pi from "@earendil-works/pi-coding-agent";
import { createAssistantMessageEventStream, InMemoryCredentialStore, type Message } from "pi-ai";
import { obj, str } from "pi-schema";
import type { Conversation, Open, Script } from "../contender.js";
import { COMPACTION, MODEL, type Reply, replyTo } from "./pi-reply.js";

/** pi records the working directory in each session, and lists by it. */
const CWD = "/";
const KEPT_MESSAGES = 60;

/** Its SDK's "full control" set-up, which searches the disk for nothing. */
function resourcesOf(script: Script): pi.ResourceLoader {
  return {
    getExtensions: () => ({ extensions: [], errors: [], runtime: pi.createExtensionRuntime() }),
    getSkills: () => ({ skills: [], diagnostics: [] }),
    getPrompts: () => ({ prompts: [], diagnostics: [] }),
    getThemes: () => ({ themes: [], diagnostics: [] }),
    getAgentsFiles: () => ({ agentsFiles: [] }),
    getSystemPrompt: () => script.instructions,
    getSystemPromptSource: () => undefined,
    getAppendSystemPrompt: () => [],
    getAppendSystemPromptSources: () => [],
    extendResources: () => {},
    reload: async () => {},
  };
}

/** A turn of pi's takes time with the square of its history, so a long one is written with its session manager. */
function writeHistory(manager: pi.SessionManager, script: Script, turns: number): void {
  let context: { id: string; message: Message }[] = [];
  const add = (message: Message): number => context.push({ id: manager.appendMessage(message), message });
  function reply(): Reply {
    const message = replyTo(
      script,
      "",
      context.map((entry) => entry.message),
    );
    add(message);
    return message;
  }
  for (let turn = 0; turn < turns; turn++) {
    add({ role: "user", content: [{ type: "text", text: script.question() }], timestamp: Date.now() });
    const [call] = reply().content;
    if (call?.type !== "toolCall") throw new Error("The model made no call.");
    const result = { toolCallId: call.id, toolName: call.name, details: {}, isError: false, timestamp: Date.now() };
    add({ role: "toolResult", ...result, content: [{ type: "text", text: script.result() }] });
    const tokens = reply().usage.totalTokens;
    if (tokens <= script.window - COMPACTION.reserveTokens) continue;
    context = context.slice(-KEPT_MESSAGES);
    manager.appendCompaction(script.reply({ kind: "summary", characters: 0 }).text, context[0]?.id ?? "", tokens);
  }
}

export const open: Open = async (directory, script) => {
  const credentials = new InMemoryCredentialStore();
  const modelRuntime = await pi.ModelRuntime.create({ credentials, modelsPath: null, refreshOnCreate: false });
  modelRuntime.registerProvider(MODEL.provider, {
    api: MODEL.api,
    baseUrl: MODEL.baseUrl,
    apiKey: "none",
    models: [{ ...MODEL, contextWindow: script.window }],
    streamSimple(_model, { messages }) {
      const message = replyTo(script, messages[0]?.content, messages);
      const events = createAssistantMessageEventStream();
      events.push({ type: "start", partial: message });
      events.push({ type: "done", reason: message.stopReason, message });
      return events;
    },
  });
  const lookup = pi.defineTool({
    ...script.tool,
    label: script.tool.name,
    parameters: obj({ key: str() }),
    execute: async () => ({ content: [{ type: "text", text: script.result() }], details: {} }),
  });

  async function conversation(sessionManager: pi.SessionManager): Promise<Conversation> {
    const { session } = await pi.createAgentSession({
      ...{ cwd: CWD, agentDir: directory, modelRuntime, sessionManager },
      model: modelRuntime.getModel(MODEL.provider, MODEL.id),
      thinkingLevel: "off",
      resourceLoader: resourcesOf(script),
      tools: [lookup.name],
      customTools: [lookup],
      settingsManager: pi.SettingsManager.inMemory({ compaction: COMPACTION }),
    });
    return {
      async turn() {
        await session.prompt(script.question());
        // It writes the file, and compacts, from a queue that `prompt` does not wait for.
        do await nextTick();
        while (session.isCompacting);
      },
      async forker() {
        const [file = "", leaf] = [sessionManager.getSessionFile(), sessionManager.getLeafId() ?? ""];
        return async () => pi.SessionManager.open(file, directory).createBranchedSession(leaf);
      },
    };
  }

  const openMain = (): pi.SessionManager => pi.SessionManager.open(join(directory, "main.jsonl"), directory, CWD);
  return {
    main: () => conversation(openMain()),
    writeHistory: (turns) => writeHistory(openMain(), script, turns),
    another: () => conversation(pi.SessionManager.create(CWD, directory)),
    firstPage: async () => (await pi.SessionManager.list(CWD, directory)).length,
    close: async () => {},
  };
};
