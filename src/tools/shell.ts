import { z } from "zod";
import type { CommandResult } from "../api/workspace-views.js";
import type { SessionEvent } from "../session/format/events.js";
import { isRefusal } from "../workspace/sandbox/network/hosts.js";
import { builtinTool } from "./define.js";
import type { Previewed, ToolResult } from "./tool.js";

const DAY_MS = 86_400_000;

export const shellTool = builtinTool({
  name: "shell",
  description:
    "Run a bash command, with no stdin. Directory and exports persist. timeoutMs: 120000 unless configured. Use job for servers and long work. host: outside the sandbox, if the user agrees.",
  input: z.strictObject({
    command: z.string().min(1),
    timeoutMs: z.int().min(1).max(DAY_MS).optional(),
    host: z.boolean().optional(),
  }),
  afterCrash: "report",
  effect: ({ host }) => (host ? "host" : "workspace"),
  uses: ["workspace", "commands"],
  display: { kind: "execute", roles: { subject: "command", command: "command" } },
  always: ({ command = "" }) => ({ command }),
  advice: [
    2,
    "Check your work by running it and its tests. Unless asked, don't commit, push, publish or destroy what you didn't make.",
  ],
  async preview({ host }, context): Promise<Previewed> {
    if (!host) return { preview: undefined, basis: "" };
    const { directory, skippedHooks } = (await context.workspace()).planOnHost();
    const note = [
      `This runs outside the sandbox, with your rights and credentials, in ${directory}.`,
      "The agent may have written any script or setting there.",
      ...(skippedHooks ? [`Git's hooks in ${skippedHooks} are off, unless the command turns them on.`] : []),
    ].join(" ");
    return { preview: { note }, basis: note };
  },
  async run(args, context): Promise<ToolResult> {
    const timeoutMs = args.timeoutMs ?? context.settings.shellTimeoutMs;
    const result = await (await context.workspace()).run(args.command, {
      timeoutMs,
      signal: context.signal,
      onOutput: context.onOutput,
      host: args.host,
    });
    const notes = [...endingOf(result, timeoutMs), ...result.notes].map((note) => `[${note}]`).join("\n");
    const gap = notes && result.output && !result.output.endsWith("\n") ? "\n" : "";
    // A person may not open the call's output, and only they can allow the host.
    const events = result.notes
      .filter(isRefusal)
      .map((text): SessionEvent => ({ type: "notice", audience: "people", text }));
    return { output: result.output + gap + notes, isError: result.exitCode !== 0 || result.timedOut, events };
  },
});

function endingOf({ exitCode, timedOut }: CommandResult, timeoutMs: number): string[] {
  if (timedOut) return [`The command timed out after ${timeoutMs} ms. Raise timeoutMs, or start it with job.`];
  if (exitCode === null) return ["The command was stopped, and may be half done."];
  return exitCode === 0 ? [] : [`exit code ${exitCode}`];
}
