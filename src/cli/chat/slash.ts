import type { RewindPreview } from "../../api/comparison.js";
import { commandIn, commandSuggestion } from "../../api/typed-text.js";
import type { Message, Point, Session } from "../../api/views.js";
import { age } from "../../base/duration.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { didYouMean } from "../../config/suggest.js";
import { openSession } from "../choose-session.js";
import { projectDirectory } from "../connect.js";
import { commandLine, counted, handle, shortId } from "../format.js";
import { rewindLines } from "../previews.js";
import { todoLines } from "./calls.js";
import { type Chat, current, type Run } from "./chat.js";
import type { Choice } from "./picker.js";
import { effort, login, mode, model } from "./slash-model.js";
import { apply, cost, diff, jobs } from "./slash-work.js";
import { definitions, dim, fit, paragraph } from "./style.js";

export interface SlashCommand {
  usage: string;
  summary: string;
  run: Run;
}

const KEYS = [
  ["!COMMAND", "Run it in the session's shell, with no model"],
  ["@PATH", "Attach a file. Tab completes, and a pasted path becomes one"],
  ["Enter", "Send. During a run, the agent reads it at its next step"],
  ["Tab", "During a run, send it for when the run has ended"],
  ["Shift-Tab", "Choose a mode"],
  ["Alt-Enter", "A new line. So is \\ before Enter"],
  ["Ctrl-V", "Attach the clipboard's image"],
  ["Ctrl-G", "Write the message in $EDITOR"],
  ["Up, Down", "Earlier messages"],
  ["Ctrl-C, Esc", "Stop the run"],
  ["Ctrl-D", "Leave, without stopping the run"],
] as const;

const UNSEEN: readonly Point["kind"][] = ["hand_edits", "files", "tip", "rewind", "apply"];

function ago(instant: string): string {
  const past = age(instant);
  return past === "now" ? past : `${past} ago`;
}

function entryNumber(argument: string): number {
  if (/^\d{1,15}$/.test(argument)) return Number(argument);
  throw new PerdureError(
    "invalid",
    `"${oneLine(argument, 40)}" is no entry's number. Leave it out to choose from a list.`,
  );
}

async function messagesOf(chat: Chat): Promise<Message[]> {
  const { messages } = await chat.sessions.messages(current(chat), { limit: 1000 });
  return messages.filter(({ queued, text }) => !queued && text.trim() !== "");
}

async function pickMessage(chat: Chat, title: string): Promise<Message | undefined> {
  const choices = (await messagesOf(chat))
    .filter(({ role }) => role === "user" || role === "assistant")
    .map((value) => ({
      value,
      label: `${value.role === "user" ? "" : "agent: "}${oneLine(value.text, 300)}`,
      detail: value.pinned ? "pinned" : ago(value.at),
    }));
  if (choices.length === 0) throw new PerdureError("invalid", "This session has no message to choose.");
  return chat.surface.pick(title, choices.reverse());
}

function sessionChoice({ id, name, title, status, updatedAt, parent }: Session, open?: string): Choice<string> {
  const marks = [id === open && "open", status !== "idle" && status, parent && "fork", ago(updatedAt), shortId(id)];
  return {
    value: id,
    label: [name, title].filter(Boolean).join(": ") || "(empty)",
    detail: marks.filter(Boolean).join(" · "),
  };
}

const resume: Run = async (chat, argument) => {
  let chosen: string | undefined = argument;
  if (argument === "") {
    const { sessions } = await chat.sessions.list({ cwd: projectDirectory(chat.connection), limit: 1000 });
    if (sessions.length === 0) return "This project has no sessions yet.";
    const choices = sessions.map((session) => sessionChoice(session, chat.id));
    chosen = await chat.surface.pick("Resume a session", choices);
  }
  if (chosen !== undefined) await chat.open(await openSession(chat.connection, chosen));
  return undefined;
};

const fork: Run = async (chat, name) => {
  const parent = await chat.sessions.get(current(chat));
  const made = await chat.sessions.fork(parent.id, { name: name || undefined });
  await chat.open(made);
  return [
    "This is a fork, with a copy of the files.",
    `To bring its changes back: ${commandLine("apply", handle(made))}`,
    `To return: /resume ${parent.name ?? shortId(parent.id)}`,
  ].join("\n");
};

/** Shows the files that would change, and asks how much to take back. */
async function pickScope(chat: Chat, preview: RewindPreview): Promise<"all" | "conversation" | "files" | undefined> {
  const { surface } = chat;
  if (preview.files.length + preview.leftOut.length > 0)
    surface.print(rewindLines(preview).map((line) => fit(line, surface.width)));
  if (preview.files.length === 0) return "all";
  return surface.pick("What goes back?", [
    { value: "all", label: "The conversation and the files" },
    { value: "conversation", label: "Only the conversation" },
    { value: "files", label: "Only the files" },
  ]);
}

type Target = { to: number; draft?: string };

/** The moments before the person's messages, and the points that the conversation does not show. Newest first. */
async function pickPoint(chat: Chat): Promise<Target | undefined> {
  const [messages, { points }] = await Promise.all([messagesOf(chat), chat.sessions.history(current(chat))]);
  const unseen = points.filter(({ kind, abandoned }) => abandoned || UNSEEN.includes(kind));
  const written = messages.filter(({ role }) => role === "user");
  const choices: Choice<Target>[] = [
    ...written.map(({ seq, text, at }) => ({
      value: { to: seq - 1, draft: text },
      label: oneLine(text, 300),
      detail: ago(at),
    })),
    ...unseen.map(({ seq, kind, label, abandoned, at }) => ({
      value: { to: seq },
      label: kind === "turn" || kind === "command" ? `(After: ${label})` : `(${label})`,
      detail: `${abandoned ? "abandoned · " : ""}${ago(at)}`,
    })),
  ];
  if (choices.length === 0) throw new PerdureError("invalid", "This session has no message to choose.");
  choices.reverse().sort((a, b) => b.value.to - a.value.to);
  return chat.surface.pick("Rewind to just before a message, or to a saved point", choices);
}

const rewind: Run = async (chat, argument) => {
  const id = current(chat);
  const point = argument ? { to: entryNumber(argument) } : await pickPoint(chat);
  if (!point) return undefined;
  const { to, draft } = point;
  const [all, files] = argument
    ? []
    : [await chat.sessions.previewRewind(id, { to }), await chat.sessions.previewRewind(id, { to, scope: "files" })];
  const scope = all ? await pickScope(chat, all) : "all";
  if (!scope) return undefined;
  const expect = { all, files, conversation: undefined }[scope]?.stamp;
  const { undo, handEdits, notes } = (await chat.sessions.rewind(id, { to, scope, expect })).rewind;
  if (draft !== undefined && scope !== "files") chat.surface.offer(draft);
  return [...notes, `To undo it${handEdits === null ? "" : ", your own edits included"}: /rewind ${undo}`].join("\n");
};

const pin: Run = async (chat, argument) => {
  const message = argument ? { seq: entryNumber(argument), pinned: false } : await pickMessage(chat, "Pin or unpin");
  if (!message) return undefined;
  await chat.sessions.pin(current(chat), message.seq, !message.pinned);
  return message.pinned ? "Unpinned." : "Pinned. Compaction keeps it word for word.";
};

const name: Run = async (chat, given) => {
  if (given === "") throw new PerdureError("invalid", "Give the name, as in: /name fix-login");
  const session = await chat.sessions.update(await chat.begin({ name: given }), { name: given });
  return `This session is now named ${session.name}.`;
};

const compact: Run = async (chat, focus) => {
  const before = await chat.sessions.context(current(chat));
  await chat.sessions.compact(current(chat), { focus: focus || undefined });
  const { tokens, saved } = await chat.sessions.context(current(chat));
  const size = counted(tokens, "token");
  return saved > before.saved
    ? `The context went from ${before.tokens.toLocaleString("en")} to ${size}.`
    : `The context is ${size}, as before.`;
};

const clear: Run = async (chat) => {
  await chat.sessions.clear(current(chat));
  return "The agent starts afresh. Files, shell and memory stay.";
};

const todos: Run = async (chat) => {
  const list = chat.id ? (await chat.sessions.get(chat.id)).todos : [];
  chat.surface.print(todoLines(list, chat.surface.width));
  return list.length === 0 ? "There are no todos." : undefined;
};

const context: Run = async (chat) => {
  const { window, budget, tokens, parts } = await chat.sessions.context(current(chat));
  const { width } = chat.surface;
  const number = (count: number): string => count.toLocaleString("en");
  const rows = parts.map((part) => {
    const row = `  ${part.name.padEnd(14)} ${number(part.tokens).padStart(7)}`;
    return width - row.length < 12 ? fit(row, width) : `${row}  ${dim(fit(part.preview, width - row.length - 2))}`;
  });
  const total = `About ${number(tokens)} of ${number(window)} tokens. It is compacted at ${number(budget)}.`;
  chat.surface.print([...rows, ...paragraph("  ", total, width)]);
  return undefined;
};

const help: Run = async (chat) => {
  const { surface } = chat;
  const own = SLASH_COMMANDS.map(({ usage, summary }) => [usage, summary] as const);
  surface.print(definitions([...own, ...KEYS], surface.width));
  const { commands, warnings } = await chat.commands();
  const rows = commands.map(commandSuggestion).map(({ label, detail }) => [fit(label, 40), fit(detail, 100)] as const);
  surface.print(definitions(rows, surface.width));
  return warnings.join("\n") || undefined;
};

export const SLASH_COMMANDS: readonly SlashCommand[] = [
  { usage: "/help", summary: "List commands and keys", run: help },
  { usage: "/name NAME", summary: "Name this session", run: name },
  { usage: "/resume [S]", summary: "Open another session", run: resume },
  { usage: "/new", summary: "Begin another session", run: (chat) => chat.open(undefined).then(() => undefined) },
  { usage: "/fork [NAME]", summary: "Branch off the conversation, files and shell", run: fork },
  { usage: "/rewind [SEQ]", summary: "Go back to before a message, or to a saved point", run: rewind },
  { usage: "/diff [PATH]", summary: "Show what this session has changed", run: diff },
  { usage: "/apply [S]", summary: "Bring a fork's changes back", run: apply },
  { usage: "/jobs [NAME]", summary: "List services and background tasks, or show one's log", run: jobs },
  { usage: "/compact [FOCUS]", summary: "Replace earlier turns with a summary", run: compact },
  { usage: "/clear", summary: "Drop the conversation, and keep the files", run: clear },
  { usage: "/pin [SEQ]", summary: "Keep a message through compactions", run: pin },
  { usage: "/model [MODEL]", summary: "Change the model", run: model },
  { usage: "/mode [MODE]", summary: "Switch among ask, sandbox, auto and plan", run: mode },
  { usage: "/effort [LEVEL]", summary: "Change how much the model reasons", run: effort },
  { usage: "/login [PROVIDER]", summary: "Store a provider's key", run: login },
  { usage: "/cost", summary: "Show the tokens and cost so far", run: cost },
  { usage: "/todos", summary: "Show the agent's task list", run: todos },
  { usage: "/context", summary: "Show what the next request holds", run: context },
  { usage: "/exit", summary: "Leave", run: async ({ surface }) => void surface.leave() },
];

export function nameOf({ usage }: SlashCommand): string {
  return usage.split(" ")[0] ?? usage;
}

/** The chat's own command that the line begins with. It outranks a project's of the same name. */
export function ownCommand(line: string): SlashCommand | undefined {
  const called = commandIn(line);
  return called && SLASH_COMMANDS.find((each) => nameOf(each) === `/${called.name.toLowerCase()}`);
}

/** Refuses a message that begins like a command, unless the project has that command. */
export async function checkCommand(chat: Chat, line: string): Promise<void> {
  const typed = commandIn(line)?.name;
  if (typed === undefined) return;
  const { commands, warnings } = await chat.commands();
  if (commands.some(({ name }) => name.toLowerCase() === typed.toLowerCase())) return;
  const near = didYouMean(`/${typed}`, [...SLASH_COMMANDS.map(nameOf), ...commands.map(({ name }) => `/${name}`)]);
  const skipped = warnings.find((warning) => typed !== "" && warning.includes(typed));
  // Such as /v1 or /robots.txt.
  if (!near && !skipped && /[\d.]/.test(typed)) return;
  const advice = skipped ? ` ${skipped}` : near || " /help lists them.";
  throw new PerdureError(
    "invalid",
    `There is no command /${oneLine(typed, 40)}.${advice} To send it, begin with a space.`,
  );
}

export async function runSlashCommand(chat: Chat, command: SlashCommand, line: string): Promise<string | undefined> {
  const argument = commandIn(line)?.args ?? "";
  if (argument !== "" && command.usage === nameOf(command)) {
    throw new PerdureError("invalid", `${command.usage} takes nothing after it.`);
  }
  return command.run(chat, argument);
}
