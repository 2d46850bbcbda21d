import { describeOutage } from "../api/outage.js";
import type { Session } from "../api/views.js";
import { messageOf } from "../base/errors.js";
import { escapeMarkdown } from "../base/text.js";
import { aborted, scoped, settlesWithin } from "../base/wait.js";
import { CHANNELS } from "../config/channels.js";
import { chatKey } from "../session/format/schedule.js";
import { promptFor } from "../session/policy/answers.js";
import type { Conversation } from "./conversation.js";

type Command = (conversation: Conversation, argument: string) => Promise<void>;

/** A sentence that merely begins like a command goes to the agent. */
const COMMAND = /^[/!](?:(new|stop|status|help)|(start|link|compact)(?:\s+(.*))?)$/is;
const NO_SESSION = "This chat has no session yet. Write a message to start one.";
const BLOCKING_MS = 2000;

/** Replies when `work` ends. The chat's next message waits for that at most `BLOCKING_MS`. */
async function reportOn(conversation: Conversation, work: Promise<unknown>, done: string): Promise<void> {
  const { background, signal } = conversation.context;
  const outcome = work.then(
    () => done,
    (error: unknown) => escapeMarkdown(messageOf(error)),
  );
  const reported = scoped(signal, async (waiting) => {
    const text = await Promise.race([outcome, aborted(waiting)]);
    if (text) await conversation.say(text);
  });
  await settlesWithin(background.add(reported), BLOCKING_MS, signal);
}

function nameOf(session: Session): string {
  return escapeMarkdown(session.name ?? (session.title || session.id));
}

async function help(conversation: Conversation): Promise<void> {
  const lines = [
    "new` starts a new session",
    "stop` stops the current run",
    "status` shows the session and what it waits for",
    "compact` summarises the older messages",
    "link CODE` attaches this chat to a session from your terminal or the web page",
  ].map((line) => `- \`${CHANNELS[conversation.context.name].prefix}${line}`);
  await conversation.say(`Write to me as you would to a colleague. Commands:\n${lines.join("\n")}`);
}

async function startAnew(conversation: Conversation): Promise<void> {
  await conversation.startSession();
  await conversation.say("Started a new session.");
}

async function stop(conversation: Conversation): Promise<void> {
  const { session, sessions } = conversation;
  const status = session && (await sessions.get(session)).status;
  if (!session || status === "idle" || status === "failed") return conversation.say("Nothing is running.");
  await reportOn(conversation, sessions.cancel(session), "Stopped.");
}

async function compact(conversation: Conversation, focus: string): Promise<void> {
  const { session, sessions } = conversation;
  if (!session) return conversation.say(NO_SESSION);
  await reportOn(conversation, sessions.compact(session, focus ? { focus } : {}), "Compacted.");
}

async function status(conversation: Conversation): Promise<void> {
  if (!conversation.session) return conversation.say(NO_SESSION);
  const session = await conversation.sessions.get(conversation.session);
  const schedules = await conversation.sessions.schedules(session.id);
  const lines = [
    `**${nameOf(session)}** is ${session.status}.${session.error ? ` ${escapeMarkdown(session.error)}` : ""}`,
    ...(session.outage ? [escapeMarkdown(describeOutage(session.outage))] : []),
    `Session: \`${session.id}\``,
    `Chat: \`${chatKey(conversation.message.address)}\``,
    `Owner: ${escapeMarkdown(session.owner)}`,
    `Model: ${escapeMarkdown(session.fallback ?? session.model)}`,
    `Cost: $${session.usage.cost.toFixed(2)}`,
    ...schedules.map(({ id, paused, nextAt }) => {
      return `Schedule \`${id}\`: ${paused ? `paused. ${escapeMarkdown(paused)}` : `next at ${nextAt}`}`;
    }),
  ];
  // Approvals and questions are posted again: a run that began in a terminal never showed them in this chat.
  const pending = session.pending.map(promptFor);
  await conversation.post([{ kind: "text", text: lines.join("\n") }, ...pending]);
}

async function link(conversation: Conversation, code: string): Promise<void> {
  const { context, message, owner } = conversation;
  if (!message.direct) return conversation.say("A session can be linked only in a direct chat, since it is private.");
  const session = await context.admin.pairings.redeem(code, owner, conversation.key);
  if (session === undefined) {
    const admit = `perdure pair ${context.name}:${message.sender} --owner NAME`;
    return conversation.say(
      `That is no link code of ${escapeMarkdown(owner)}, the owner that you are here. A code works once, for ten minutes. ` +
        `If your sessions belong to another owner, the admin can run \`${admit}\`.`,
    );
  }
  await conversation.attach(session);
  await conversation.say(`This chat now continues **${nameOf(await conversation.sessions.get(session))}**.`);
}

const COMMANDS: Readonly<Record<string, Command>> = { new: startAnew, stop, status, compact, link, help, start: help };
const FOR_GUESTS: ReadonlySet<Command> = new Set([help, status]);

/** False when the message is no command. */
export async function runCommand(conversation: Conversation): Promise<boolean> {
  const [, bare, taking, argument = ""] = COMMAND.exec(conversation.message.text.trim()) ?? [];
  const command = COMMANDS[(bare ?? taking ?? "").toLowerCase()];
  if (!command || conversation.message.files.length > 0) return false;
  if (conversation.guest && !FOR_GUESTS.has(command)) await conversation.say("Only the session's owner can do that.");
  else await command(conversation, argument);
  return true;
}
