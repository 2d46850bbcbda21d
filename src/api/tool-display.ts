import type { JsonObject, Todo } from "../session/format/content.js";

/** How a tool's calls read in a transcript and an approval. It is plain data, so the web page can hold it too. */
export interface ToolDisplay {
  /** Editors choose an icon by it. */
  kind?: "read" | "edit" | "search" | "execute" | "fetch" | "think";
  /** What the web page calls the tool, in place of its name. */
  label?: string;
  /** The output is for the model, so the terminal leaves it out unless the call failed. */
  quiet?: boolean;
  /** The name of the argument that plays each role. `newText` with no `oldText` is a whole file. */
  roles?: Partial<Record<"subject" | "file" | "command" | "oldText" | "newText" | "todos", string>>;
}

/** One call's arguments, by their roles. */
export interface CallDisplay extends Omit<ToolDisplay, "roles"> {
  /** What stands beside the tool's name. Without it, surfaces look for usual arguments such as `path`. */
  subject?: string;
  file?: string;
  command?: string;
  change?: { oldText?: string; newText: string };
  /** Well formed only if the call succeeded. */
  todos?: Todo[];
  /** Every argument that `command` and `change` don't show. */
  rest: JsonObject;
}

export function displayCall({ roles = {}, ...display }: ToolDisplay = {}, args: JsonObject = {}): CallDisplay {
  const [subject, file, command, oldText, newText] = (["subject", "file", "command", "oldText", "newText"] as const)
    .map((role) => roles[role] && args[roles[role]])
    .map((value) => (typeof value === "string" ? value : undefined));
  const change = newText === undefined || (roles.oldText && oldText === undefined) ? undefined : { oldText, newText };
  const shown = [...(change ? [roles.oldText, roles.newText] : []), command !== undefined && roles.command];
  const rest = Object.fromEntries(Object.entries(args).filter(([name]) => !shown.includes(name)));
  const todos = roles.todos ? (args[roles.todos] as Todo[] | undefined) : undefined;
  return { ...display, subject, file, command, change, todos, rest };
}
