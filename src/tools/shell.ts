import { z } from "zod";
import type { CommandResult } from "../api/workspace-views.js";
import type { SessionEvent } from "../session/format/events.js";
import { isRefusal } from "../workspace/sandbox/network/hosts.js";
import type { RunOptions } from "../workspace/workspace.js";
import { builtinTool } from "./define.js";
import type { Previewed, RunContext, ToolResult } from "./tool.js";

const DAY_MS = 86_400_000;

const Input = z.strictObject({
  command: z.string().min(1),
  timeoutMs: z.int().min(1).max(DAY_MS).optional(),
});
const DISPLAY = { kind: "execute", roles: { subject: "command", command: "command" } } as const;

const readOnlyShell = builtinTool({
  name: "shell",
  description:
    "Run a bash command that can write only to $TMPDIR. No network or stdin, and cd and exports don't persist.",
  input: Input,
  afterCrash: "rerun",
  effect: "none",
  uses: ["workspace", "commands"],
  display: DISPLAY,
  run: ({ command, timeoutMs }, context) => run(command, { timeoutMs, readOnly: true }, context),
});

export const shellTool = builtinTool({
  name: "shell",
  description:
    "Run a bash command, with no stdin. Directory and exports persist. timeoutMs: 120000 unless configured. Use job for servers and long work. host: outside the sandbox, if the user agrees.",
  input: Input.extend({ host: z.boolean().optional() }),
  afterCrash: "report",
  effect: ({ host }) => (host ? "host" : "workspace"),
  uses: ["workspace", "commands"],
  readOnlyForm: readOnlyShell,
  subagents: "all",
  display: DISPLAY,
  always: ({ command = "" }) => ({ command }),
  advice: [
    2,
    "Check your work by running it and its tests. Unless asked, don't commit, push, publish or destroy what you didn't make.",
  ],
  async preview({ host, command }, context): Promise<Previewed> {
    if (!host) return { preview: undefined, basis: "" };
    const { directory, skippedHooks, remotes } = await (await context.workspace()).planOnHost(command);
    const note = [
      `This runs outside the sandbox, with your rights and credentials, in ${directory}.`,
      "The agent may have written any script or setting there.",
      ...(skippedHooks
        ? [`Git's hooks are off unless the command turns them on, since the agent can write those in ${skippedHooks}.`]
        : []),
      ...(/\b(push|gh)\b/.test(command) ? remotes.map((remote) => `The remote ${remote}.`) : []),
    ].join(" ");
    return { preview: { note }, basis: note };
  },
  run: ({ command, timeoutMs, host }, context) => run(command, { timeoutMs, host }, context),
});

async function run(
  command: string,
  options: Partial<Pick<RunOptions, "timeoutMs" | "host" | "readOnly">>,
  context: RunContext,
): Promise<ToolResult> {
  const timeoutMs = options.timeoutMs ?? context.settings.shellTimeoutMs;
  const result = await (await context.workspace()).run(command, {
    ...options,
    timeoutMs,
    signal: context.signal,
    onOutput: context.onOutput,
  });
  const notes = [...endingOf(result, timeoutMs), ...result.notes].map((note) => `[${note}]`).join("\n");
  const gap = notes && result.output && !result.output.endsWith("\n") ? "\n" : "";
  // A person may not open the call's output, and only they can allow the host.
  const events = result.notes
    .filter(isRefusal)
    .map((text): SessionEvent => ({ type: "notice", audience: "people", text }));
  const isError = result.exitCode !== 0 || result.timedOut;
  return { output: result.output + gap + notes, isError, ...(events.length > 0 && { events }) };
}

function endingOf({ exitCode, timedOut }: CommandResult, timeoutMs: number): string[] {
  if (timedOut) return [`The command timed out after ${timeoutMs} ms. Raise timeoutMs, or start it with job.`];
  if (exitCode === null) return ["The command was stopped, and may be half done."];
  return exitCode === 0 ? [] : [`exit code ${exitCode}`];
}
