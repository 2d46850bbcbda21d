import { z } from "zod";
import type { LocalRuntime } from "../api/local-admin.js";
import type { ToolCall } from "../api/tool-definition.js";
import { deferred } from "../base/wait.js";
import { functionModel } from "../model/function-model.js";
import type { HostOptions } from "../runtime/host.js";
import { ADMIN } from "../session/format/state.js";

// A project is a session of this agent, and a run is one call of its durable tool. So the runtime gives a run its
// lease, lets it sleep, and takes it up after a restart or on another node.

export const PROJECT_AGENT = "perdure-project";

export function runMessage(run: string): string {
  return `Run the project (${run}).`;
}

/** No language model is needed to turn that message into a call. Any other message is a person's note. */
const model = functionModel("perdure", "project", ({ prompt }) => {
  const recent = prompt.slice(prompt.findLastIndex(({ role }) => role === "assistant") + 1);
  const run = [...JSON.stringify(recent).matchAll(/Run the project \(([\w-]+)\)/g)].at(-1)?.[1];
  if (run) return { calls: [{ id: run, name: "project", args: { run } }] };
  return { text: recent.at(-1)?.role === "tool" ? "The run has ended." : "Noted for the project's next session." };
});

/** Opens a host that can run projects. */
export async function withProjects<Host extends LocalRuntime>(
  open: (options: HostOptions) => Promise<Host>,
  options: HostOptions,
): Promise<Host> {
  // A host takes up due sessions before `open` returns.
  const opened = deferred<Host>();
  const tool = {
    name: "project",
    description: "Works on the project until it is done or stops.",
    input: z.object({ run: z.string() }),
    afterCrash: "rerun",
    async run({ run }: { run: string }, call: ToolCall): Promise<void> {
      const [host, { runDurably }] = await Promise.all([opened.promise, import("./durable-run.js")]);
      await runDurably({ sessions: host.sessions(ADMIN), admin: host.admin(), home: options.settings.home }, run, call);
    },
  } as const;
  const agent = { name: PROJECT_AGENT, model, tools: [tool] };
  const host = await open({ ...options, internalAgents: [agent] });
  opened.resolve(host);
  return host;
}
