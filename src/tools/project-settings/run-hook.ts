import { randomUUID } from "node:crypto";
import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import { tryParseJson } from "../../base/json.js";
import { head, oneLine } from "../../base/text.js";
import { quote } from "../../workspace/shell/script.js";
import type { RunOptions } from "../../workspace/workspace.js";
import type { Place } from "./permissions.js";
import type { Hook } from "./read.js";

const LONGEST_TEXT = 10_000;

/** What one hook said. */
export interface HookAnswer {
  decision?: "block" | "ask" | "allow";
  /** For the model: why it blocks, or what it adds. */
  text?: string;
  /** For the person: its own message, or how it failed. */
  notice?: string;
}

const Text = z.string().nullish();
const Output = z.object({
  continue: z.boolean().nullish(),
  stopReason: Text,
  systemMessage: Text,
  decision: z.enum(["approve", "block"]).nullish(),
  reason: Text,
  hookSpecificOutput: z
    .object({
      permissionDecision: z.enum(["allow", "deny", "ask"]).nullish(),
      permissionDecisionReason: Text,
      additionalContext: Text,
      updatedInput: z.unknown().optional(),
    })
    .nullish(),
});

function titleOf({ event, command }: Hook): string {
  return `The ${event} hook \`${oneLine(command, 80)}\``;
}

/** Output that is no JSON object says nothing. */
function answerIn(hook: Hook, stdout: string): HookAnswer {
  if (!stdout.trimStart().startsWith("{")) return {};
  const output = Output.safeParse(tryParseJson(stdout)).data;
  if (!output) return { notice: `${titleOf(hook)} printed JSON that is not understood, so it decided nothing.` };
  const { permissionDecision, permissionDecisionReason, additionalContext, updatedInput } =
    output.hookSpecificOutput ?? {};
  const notice = output.systemMessage ?? undefined;
  if (output.continue === false)
    return hook.event === "Stop"
      ? { notice: output.stopReason ?? notice }
      : { decision: "block", text: `Stop here, and tell the user. ${output.stopReason ?? ""}`, notice };
  if (permissionDecision === "deny" || output.decision === "block")
    return { decision: "block", text: permissionDecisionReason ?? output.reason ?? "", notice };
  // What it allowed is not what would run.
  if (updatedInput) return { notice: `${titleOf(hook)} gave updatedInput, which Perdure ignores with its decision.` };
  const decision = permissionDecision ?? (output.decision === "approve" ? "allow" : undefined);
  return { decision, text: additionalContext ?? undefined, notice };
}

/** A command's two outputs come as one, so the error output is held back, and follows `mark`. */
function scriptOf(hook: Hook, input: object, project: string, mark: string): string {
  const run = `CLAUDE_PROJECT_DIR=${quote(project)} bash -c ${quote(hook.command)}`;
  return [
    `{ errors=$(printf '%s\\n' ${quote(JSON.stringify(input))} 2>/dev/null | ${run} 2>&1 >&3 3>&-); } 3>&1`,
    `code=$?; printf '${mark}%s' "$errors"; exit $code`,
  ].join("\n");
}

/** Never throws. As in Claude Code, only exit code 2 or its JSON blocks, and a hook that fails decides nothing. */
export async function runHook(
  hook: Hook,
  input: object,
  { workspace, origin }: Place,
  options: Pick<RunOptions, "signal" | "readOnly">,
): Promise<HookAnswer> {
  const failed = (how: string): HookAnswer =>
    options.signal.aborted ? {} : { notice: `${titleOf(hook)} decided nothing: it ${how}` };
  const mark = randomUUID();
  const script = scriptOf(hook, input, hook.directory === origin ? workspace.visibleRoot : hook.directory, mark);
  try {
    const { output, exitCode } = await workspace.run(script, { ...options, timeoutMs: hook.timeoutMs, pristine: true });
    const [stdout = "", stderr = ""] = output.split(mark);
    if (exitCode === null) return failed(`did not end within ${hook.timeoutMs / 1000} s.`);
    if (exitCode !== 0 && exitCode !== 2) return failed(`exited with ${exitCode}. ${oneLine(stderr, 300)}`.trim());
    const answer: HookAnswer =
      exitCode === 2 ? { decision: "block", text: stderr.trim() || stdout.trim() } : answerIn(hook, stdout);
    return { ...answer, text: answer.text && head(answer.text, LONGEST_TEXT) };
  } catch (error) {
    return failed(`could not start. ${messageOf(error)}`);
  }
}
