import { JsonObject } from "../../session/format/content.js";
import type { Effect, RunContext, Tool, ToolResult } from "../../tools/tool.js";
import type { Workspace } from "../../workspace/workspace.js";

// The agent runs its own calls. These tools stand for them, so that they get our approvals, rules and checkpoints:
// running one grants the agent's request, and waits for its result.

/** The argument of a call for which there is nothing left to approve. It says why. */
export const APPROVAL = "approval";

export interface CallRunner {
  run(name: string, args: JsonObject, context: RunContext): Promise<ToolResult>;
}

/** An agent's process ends with its workspace, so nothing else has to close it. */
export const runners = new WeakMap<Workspace, CallRunner>();

function standIn(name: string, asked: Effect, unasked: Effect = "unasked"): [string, Tool] {
  const tool: Tool<JsonObject> = {
    name,
    description: "",
    input: JsonObject,
    parameters: {},
    afterCrash: () => "report",
    effect: (args) => (APPROVAL in args ? unasked : asked),
    takesMasks: true,
    asksEachTime: name === "other",
    uses: name === "shell" ? ["workspace", "commands"] : ["workspace"],
    async run(args, context): Promise<ToolResult> {
      const runner = runners.get(await context.workspace());
      if (!runner) throw new Error("The hosted agent was not prepared.");
      return runner.run(name, args, context);
    },
  };
  return [name, tool];
}

/** Those with the name of a built-in tool read like it, and share its rules. */
export const HOSTED_TOOLS: ReadonlyMap<string, Tool> = new Map([
  standIn("shell", "workspace"),
  standIn("edit", "workspace"),
  standIn("write", "workspace"),
  standIn("read", "workspace", "none"),
  standIn("search", "workspace", "none"),
  standIn("fetch", "outside", "none"),
  standIn("other", "outside"),
]);
