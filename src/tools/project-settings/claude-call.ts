import { resolve } from "node:path";
import { isObject } from "../../base/json.js";

/** A call in Claude Code's terms, which a project's rules and hooks are written in. */
export interface ClaudeCall {
  /** What a hook is told comes first. A rule or a matcher may use any of them. */
  names: readonly string[];
  input: Record<string, unknown>;
  command?: string;
  url?: string;
  /** What a rule's brackets name, for a skill. */
  subject?: string;
  file?: { path: string; access: "read" | "write" };
}

export interface NamedTool {
  name: string;
  custom?: boolean;
}

type Args = Record<string, unknown>;
type Translate = (args: Args, root: string) => ClaudeCall | undefined;

function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

function onFile(names: string[], access: "read" | "write", more: (args: Args) => Args = () => ({})): Translate {
  return (args, root) => {
    const path = textOf(args.path);
    return { names, input: { file_path: resolve(root, path), ...more(args) }, file: { path, access } };
  };
}

function searching(name: string): Translate {
  return (args) => ({ names: [name], input: args, file: { path: textOf(args.path) || ".", access: "read" } });
}

function bash(command: unknown, more: Args): ClaudeCall {
  return { names: ["Bash"], input: { command, ...more }, command: textOf(command) };
}

/** Several edits are also given joined, so that a hook that knows only one edit still sees all the text. */
function editInput(args: Args): Args {
  const several = Array.isArray(args.edits) && args.edits.length > 0 ? args.edits.filter(isObject) : undefined;
  const edits = (several ?? [args]).map(({ oldText, newText, replaceAll }) => ({
    old_string: oldText,
    new_string: newText,
    replace_all: replaceAll === true,
  }));
  const joined = (side: "old_string" | "new_string"): string => edits.map((edit) => edit[side]).join("\n");
  return several ? { old_string: joined("old_string"), new_string: joined("new_string"), edits } : { ...edits[0] };
}

const BUILT_IN: Readonly<Record<string, Translate>> = {
  shell: ({ command, timeoutMs }) => bash(command, { timeout: timeoutMs }),
  job: ({ action, command }) => (action === "start" ? bash(command, { run_in_background: true }) : undefined),
  read: onFile(["Read"], "read", ({ offset, limit }) => ({ offset, limit })),
  send_file: onFile(["send_file"], "read"),
  write: onFile(["Write"], "write", ({ content }) => ({ content })),
  edit: onFile(["Edit", "MultiEdit"], "write", editInput),
  grep: searching("Grep"),
  glob: searching("Glob"),
  fetch: (input) => ({ names: ["WebFetch"], input, url: textOf(input.url) }),
  task: (input) => (input.apply ? undefined : { names: ["Task", "Agent"], input }),
  todo: (input) => ({ names: ["TodoWrite"], input }),
  skill: ({ name }) => ({ names: ["Skill"], input: { skill: name }, subject: textOf(name) }),
  ask: (input) => ({ names: ["AskUserQuestion"], input }),
  present_plan: (input) => ({ names: ["ExitPlanMode"], input }),
};

/** A tool with no counterpart keeps its own name and arguments, as MCP tools do there too. */
export function claudeCall({ name, custom }: NamedTool, given: unknown, root: string): ClaudeCall {
  const args = isObject(given) ? given : {};
  return (custom ? undefined : BUILT_IN[name]?.(args, root)) ?? { names: [name], input: args };
}
