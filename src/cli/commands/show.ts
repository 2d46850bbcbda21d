import { stripVTControlCharacters } from "node:util";
import type { Command } from "commander";
import { describeOutage } from "../../api/outage.js";
import type { Call, Message, Session } from "../../api/views.js";
import { allPages } from "../../base/pages.js";
import { callLine } from "../../tools/call-line.js";
import { onSession, seq } from "../arguments.js";
import { type Connection, connected } from "../connect.js";
import { commandLine, counted, handle, indented, minuteOf } from "../format.js";
import { type JsonOption, print, printExact, printJson } from "../output.js";
import { describePending } from "../pending.js";

function heading(session: Session): string {
  const { usage, parent } = session;
  return [
    session.name === null ? session.id : `${session.id} (${session.name})`,
    `${session.status}, head ${session.head}, ${session.model}, in ${session.workspace}`,
    `${counted(usage.input, "token")} in, ${usage.output.toLocaleString("en")} out, $${usage.cost.toFixed(2)}`,
    ...(session.fallback ? [`${session.fallback} has taken over this run`] : []),
    ...(session.outage ? [describeOutage(session.outage)] : []),
    ...(parent ? [`forked from ${parent.id} at ${parent.at}`] : []),
    ...session.todos.map(({ status, text }) => `todo (${status.replace("_", " ")}): ${text}`),
  ].join("\n");
}

function callLines(session: Session, call: Call): string[] {
  const whole = call.truncated && call.seq && commandLine("show", handle(session), "--output", call.seq);
  return [
    `  > ${callLine(call.name, call.args)} [${call.status}]`,
    ...(call.output.trim() === "" ? [] : [indented(stripVTControlCharacters(call.output), "    ")]),
    ...(whole ? [`    For the whole output: ${whole}`] : []),
  ];
}

function describe(session: Session, message: Message): string {
  const span = message.end > message.seq ? `${message.seq}-${message.end}` : message.seq;
  const marks = [message.queued && "queued", message.pinned && "pinned"].filter(Boolean);
  return [
    `\n[${span}] ${[message.role, minuteOf(message.at), ...marks].join(", ")}`,
    ...(message.text.trim() === "" ? [] : [indented(message.text)]),
    ...(message.attachments ?? []).map(({ name, bytes }) => `  attached: ${name} (${counted(bytes, "byte")})`),
    ...(message.calls ?? []).flatMap((call) => callLines(session, call)),
  ].join("\n");
}

async function show({ sessions }: Connection, given: string, options: JsonOption & { output?: number }): Promise<void> {
  if (options.output !== undefined) {
    const output = Buffer.from((await sessions.content(given, options.output)).bytes).toString();
    return options.json ? printJson({ output }) : printExact(output);
  }
  const session = await sessions.get(given);
  const pages = await allPages((before?: number) => sessions.messages(session.id, { limit: 1000, before }));
  const messages = pages.toReversed().flatMap((page) => page.messages);
  if (options.json) return printJson({ session, messages });
  print(heading(session));
  for (const message of messages) print(describe(session, message));
  for (const pending of session.pending) print(`\n${describePending(handle(session), pending)}`);
}

export function define(command: Command): void {
  onSession(command)
    .option("--output <seq>", "print only this entry's tool output, uncut", seq)
    .action(connected(show));
}
