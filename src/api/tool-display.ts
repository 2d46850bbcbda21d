import type { JsonObject, Todo } from "../session/format/content.js";

/** How a tool's calls read in a transcript and an approval. It is plain data, so the web page can hold it too. */
export interface ToolDisplay {
  /** Editors choose an icon by it. */
  kind?: "read" | "edit" | "search" | "execute" | "fetch" | "think";
  /** What the web page calls the tool, in place of its name. */
  label?: string;
  /** The output is for the model, so the terminal leaves it out unless the call failed. */
  quiet?: boolean;
  /** The name of the argument that plays each role. `newText` with no `oldText` is a whole file, and `edits` lists such pairs. */
  roles?: Partial<Record<"subject" | "file" | "command" | "oldText" | "newText" | "edits" | "todos", string>>;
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

type Pair = Record<"oldText" | "newText", string>;

function isPair(value: unknown): value is Pair {
  const { oldText, newText } = Object(value) as Record<string, unknown>;
  return typeof oldText === "string" && typeof newText === "string";
}

/** Several edits read as one change, with a line between them that both sides share. */
function joined(pairs: readonly Pair[], side: keyof Pair): string {
  return pairs.map((pair) => pair[side]).join("\n⋮\n");
}

export function displayCall({ roles = {}, ...display }: ToolDisplay = {}, args: JsonObject = {}): CallDisplay {
  const [subject, file, command, oldText, newText] = (["subject", "file", "command", "oldText", "newText"] as const)
    .map((role) => roles[role] && args[roles[role]])
    .map((value) => (typeof value === "string" ? value : undefined));
  const edits = roles.edits ? args[roles.edits] : undefined;
  const pairs =
    !oldText && !newText && Array.isArray(edits) && edits.length > 0 && edits.every(isPair) ? edits : undefined;
  const single = newText === undefined || (roles.oldText && oldText === undefined) ? undefined : { oldText, newText };
  const change = pairs ? { oldText: joined(pairs, "oldText"), newText: joined(pairs, "newText") } : single;
  const shown = [
    ...(change ? [roles.oldText, roles.newText] : []),
    pairs?.every((pair) => !("replaceAll" in pair && pair.replaceAll)) && roles.edits,
    command !== undefined && roles.command,
  ];
  const rest = Object.fromEntries(Object.entries(args).filter(([name]) => !shown.includes(name)));
  const todos = roles.todos ? (args[roles.todos] as Todo[] | undefined) : undefined;
  return { ...display, subject, file, command, change, todos, rest };
}
