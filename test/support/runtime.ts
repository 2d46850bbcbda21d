import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { z } from "zod";
import type { CreateSession } from "../../src/api/requests.js";
import type { ToolCall, ToolDefinition } from "../../src/api/tool-definition.js";
import { defaultSettings } from "../../src/config/defaults.js";
import type { Limits, Settings } from "../../src/config/settings.js";
import { toolFrom } from "../../src/runtime/library/custom-tool.js";
import { BUILTIN_TOOLS } from "../../src/tools/builtin.js";
import { mortalHost } from "./mortal-host.js";
import { type Script, type ScriptedModel, type ScriptReply, scriptedModel } from "./scripted-model.js";
import { tempDirFor } from "./temp.js";

export interface TestRuntimeOptions {
  window?: number;
  settings?: Partial<Omit<Settings, "limits">> & { limits?: Partial<Limits> };
  /** In addition to the built-in ones. */
  tools?: ToolDefinition<never>[];
  otherModels?: ScriptedModel[];
  serve?: boolean;
}

export function call(name: string, args: Record<string, unknown> = {}): ScriptReply {
  return { calls: [{ name, args }] };
}

/** A tool that takes any arguments. */
export function tool(
  name: string,
  run: (input: Record<string, unknown>, call: ToolCall) => unknown,
  more: Partial<ToolDefinition> = {},
) {
  return {
    name,
    description: name,
    input: z.looseObject({}),
    afterCrash: "report",
    run,
    ...more,
  } as ToolDefinition<never>;
}

/** Resolves when the call is told to stop. */
export function stopped(signal: AbortSignal) {
  return new Promise((_, reject) => signal.addEventListener("abort", () => reject(new Error("stopped"))));
}

/** Takes a message such as `shell {"command":"ls"}` for a call, and replies with the results. */
export const obedient: Script = ({ lastUser, results }) => {
  if (results.length > 0) return results.join("\n");
  const calls = [...lastUser.matchAll(/^(\w+) (\{.*\})$/gm)].map(([, name, args]) => ({
    name: name!,
    args: JSON.parse(args!),
  }));
  return calls.length > 0 ? { calls } : `You said: ${lastUser}`;
};

/** A real runtime in this process, with a home and a project directory. The test fails if a provider would refuse a request. */
export async function testRuntime(script: Script = obedient, options: TestRuntimeOptions = {}) {
  const root = tempDirFor(options.settings?.sandbox);
  const [cwd, user] = [join(root, "project"), join(root, "user")];
  for (const directory of [cwd, user]) mkdirSync(directory);
  const base = defaultSettings(join(root, "home"), { PATH: process.env.PATH, HOME: user });
  const limits = { ...base.limits, ...options.settings?.limits };
  const env = { ...base.env, ...options.settings?.env };
  const settings: Settings = { ...base, sandbox: "none", approve: "auto", ...options.settings, limits, env };
  const model = scriptedModel(script, { window: options.window });
  const models = [model, ...(options.otherModels ?? [])];
  const tools = [...BUILTIN_TOOLS, ...(options.tools ?? []).map((each) => toolFrom(each as ToolDefinition))];
  const warnings: string[] = [];
  const open = (diesAt?: (point: string) => boolean) =>
    mortalHost(
      {
        settings,
        serve: options.serve ?? false,
        models,
        tools,
        mcp: true,
        warn: (text) => warnings.push(text),
      },
      diesAt,
    );

  let life = await open();
  onTestFinished(async () => {
    await life.host.close({ drainMs: 0 });
    expect(models.flatMap(({ violations }) => violations)).toEqual([]);
  });

  const runtime = {
    root,
    cwd,
    user,
    settings,
    model,
    warnings,
    get host() {
      return life.host;
    },
    get store() {
      return life.store;
    },
    get sessions() {
      return life.host.sessions("admin");
    },
    create: async (request: CreateSession = {}) => (await runtime.sessions.create({ cwd, ...request })).id,
    async ask(session: string, text: string) {
      const { seq } = await runtime.sessions.send(session, { text });
      return runtime.sessions.wait(session, { input: seq });
    },
    /** With the `obedient` script: has one tool called, and gives its output. */
    use: async (session: string, name: string, args: object) =>
      (await runtime.ask(session, `${name} ${JSON.stringify(args)}`)).text.trim(),
    shell: (session: string, command: string) => runtime.use(session, "shell", { command }),
    messages: async (session: string) => (await runtime.sessions.messages(session, { limit: 1000 })).messages,
    calls: async (session: string) => (await runtime.messages(session)).flatMap(({ calls }) => calls ?? []),
    async restart(diesAt?: (point: string) => boolean) {
      await life.host.close();
      life = await open(diesAt);
    },
    async crash() {
      await life.kill();
      life = await open();
    },
    /** Another runtime on the same home, as a terminal beside a gateway. */
    async second() {
      const other = await open();
      onTestFinished(() => other.host.close({ drainMs: 0 }));
      return other.host.sessions("admin");
    },
  };
  return runtime;
}

export type TestRuntime = Awaited<ReturnType<typeof testRuntime>>;
