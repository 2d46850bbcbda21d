import { versionAt } from "../tools/files/versions.js";
import type { ToolContext, ToolResult } from "../tools/tool.js";
import type { Interceptor } from "./effects.js";
import { maskLong } from "./log/mask-long.js";

// A project's PreToolUse and PostToolUse hooks. Its Stop hooks are a step of their own.

/** It goes outside an agent's `beforeTool`, so that the stricter of the two stands. */
export const beforeToolUse: Interceptor = {
  async review(call, next) {
    const { project, header, signal } = call.context;
    if (!project?.hasHooks("PreToolUse")) return next(call);
    const { decision, text, events } = await project.runHooks("PreToolUse", { header, signal, call });
    if (decision === "block") return { kind: "deny", reason: `The project's hook says: ${text || "no."}`, events };
    if (text) events.push({ type: "notice", audience: "model", text: `The project's hook says: ${text}` });
    const verdict = await next(call);
    if (decision === "ask" && (verdict.kind === "none" || verdict.kind === "allow")) return { kind: "owner", events };
    return decision === "allow" && verdict.kind === "none" ? { kind: "allow", events } : { ...verdict, events };
  },
};

/** A formatter makes the model's picture of a file stale, and its next edit would be refused. */
async function rewritten({ seen = [] }: ToolResult, context: ToolContext): Promise<string[]> {
  const workspace = await context.workspace();
  const notes: string[] = [];
  for (const { path, version } of seen) {
    const now = await workspace
      .resolve(path, "read")
      .then(versionAt)
      .catch(() => undefined);
    if (now !== version) notes.push(`[The project's hook then changed ${path}. Read it again before you edit it.]`);
  }
  return notes;
}

/** It goes inside an agent's `afterTool`, which so sees all that is stored. */
export const afterToolUse: Interceptor = {
  async tool(call, next) {
    const { project, header, signal } = call.context;
    const result = await next(call);
    if (!project?.hasHooks("PostToolUse") || !("output" in result) || result.isError) return result;
    const fields = {
      tool_response: { success: true, stdout: await maskLong(result.output, call.context.mask), stderr: "" },
    };
    const { text, events } = await project.runHooks("PostToolUse", { header, signal, call, fields });
    const notes = [...(text ? [`[The project's hook says: ${text}]`] : []), ...(await rewritten(result, call.context))];
    return { ...result, output: [result.output, ...notes].join("\n"), events: [...(result.events ?? []), ...events] };
  },
};
