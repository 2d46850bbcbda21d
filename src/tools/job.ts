import { z } from "zod";
import { type Job, JobKind } from "../api/workspace-views.js";
import { PerdureError } from "../base/errors.js";
import { oneLine, tail } from "../base/text.js";
import { builtinTool, failure } from "./define.js";
import { pageSize } from "./text.js";
import type { ToolResult } from "./tool.js";

const NO_COMMAND = "To start a job, give a command.";

const looksOnly = (action: string): boolean => action === "logs" || action === "list";

export const jobTool = builtinTool({
  name: "job",
  description: "Background commands. A service (default) restarts after sleep. A task wakes you when it ends.",
  input: z.strictObject({
    action: z.enum(["start", "stop", "logs", "list"]),
    name: z.string().optional(),
    command: z.string().optional(),
    kind: JobKind.optional(),
  }),
  afterCrash: ({ action }) => (looksOnly(action) ? "rerun" : "report"),
  effect: ({ action }) => (looksOnly(action) ? "none" : "workspace"),
  uses: ["workspace", "commands"],
  display: { kind: "execute", roles: { command: "command" } },
  always: ({ action, command = "" }) => (action === "start" ? { command } : { pattern: `job: ${action ?? ""}` }),
  async check({ action, name, command }, context): Promise<void> {
    if (action === "start" && !command?.trim()) throw new PerdureError("invalid", NO_COMMAND);
    if (action !== "stop") return;
    const names = (await context.workspace()).jobs.list().map((job) => job.name);
    if (!names.includes(name ?? ""))
      throw new PerdureError(
        "not_found",
        `Give the name of a job to stop. The jobs are: ${names.join(", ") || "none"}.`,
      );
  },
  async run({ action, name, command, kind = "service" }, context): Promise<ToolResult> {
    const { jobs } = await context.workspace();
    if (action === "list") return { output: jobs.list().map(describe).join("\n") || "There are no jobs." };
    if (action === "start") {
      if (!command?.trim()) return failure(NO_COMMAND);
      const job = await jobs.start({ name: name || freeName(kind, jobs.list()), command, kind });
      if (kind === "service") return { output: `Started ${describe(job)}` };
      return {
        output: `Started ${describe(job)}\nYou get a message when it ends, so don't poll it.`,
        events: [{ type: "task_started", name: job.name }],
      };
    }
    if (!name) return failure(`The action ${action} needs the job's name.`);
    if (action === "stop") {
      const job = await jobs.stop(name);
      return { output: describe(job), events: job.kind === "task" ? [{ type: "task_ended", name }] : [] };
    }
    // The log is masked before it is cut, since half a key would not be recognised.
    const log = context.mask(await jobs.logs(name));
    const job = jobs.list().find((other) => other.name === name);
    const end = tail(log, pageSize(context.room));
    const cut = end.length < log.length ? "[Earlier output is left out.]\n" : "";
    return { output: `${job ? `${describe(job)}\n` : ""}${cut}${end || "[No output yet.]"}` };
  },
});

function describe(job: Job): string {
  const status = job.status === "exited" && job.exitCode !== null ? `exited with code ${job.exitCode}` : job.status;
  return `${job.name} (${job.kind}, ${status}): ${oneLine(job.command, 80)}`;
}

function freeName(kind: JobKind, taken: readonly Job[]): string {
  let number = 1;
  while (taken.some((job) => job.name === `${kind}-${number}`)) number++;
  return `${kind}-${number}`;
}
