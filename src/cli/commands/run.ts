import { type Command, Option } from "commander";
import type { NewMessage } from "../../api/requests.js";
import { hasCode, PerdureError } from "../../base/errors.js";
import { loadSettings } from "../../config/load.js";
import { filled, withJson } from "../arguments.js";
import { type AttendOptions, attend } from "../attend.js";
import { chooseSession, type SessionOptions, sessionOptions } from "../choose-session.js";
import { flagsOf, withConnection } from "../connect.js";
import { commandLine } from "../format.js";
import { readAttachment, readPrompt } from "../input.js";
import { note } from "../output.js";

interface Options extends SessionOptions, AttendOptions {
  attach?: string[];
  key?: string;
}

async function readMessage(words: string[], options: Options): Promise<NewMessage> {
  const { limits } = loadSettings(flagsOf(options), process.env);
  const attachments = options.attach && (await Promise.all(options.attach.map((path) => readAttachment(path, limits))));
  const text = await readPrompt(words, limits);
  if (text !== "" || attachments) return { text, attachments, key: options.key };
  const example = commandLine("run", "Fix the failing test");
  throw new PerdureError("invalid", `There is no prompt. Give it on standard input, or like this: ${example}`);
}

async function run(words: string[], options: Options): Promise<void> {
  const message = await readMessage(words, options);
  await withConnection(options, async (connection) => {
    const { sessions } = connection;
    const session = await chooseSession(connection, options);
    const { seq } = await sessions.send(session.id, message).catch(async (error) => {
      const isNew = options.session === undefined && !options.continue;
      // Only a refused message is sure not to be stored.
      const refused = hasCode(error, "invalid", "limit", "rate_limited");
      if (isNew && refused) await sessions.delete(session.id);
      throw error;
    });
    note(`${session.id} (${session.model}, in ${session.workspace})`);
    await attend(connection, session, options, seq);
  });
}

export function define(command: Command): void {
  withJson(sessionOptions(command))
    .argument("[prompt...]", "the task; with none, or a last -, standard input is read")
    .option("--attach <file>", "send a file too; may be repeated", (file: string, all: string[] = []) => [...all, file])
    .option("--key <key>", "with -s, a repeat of this key sends nothing and gives the same result", filled)
    .addOption(new Option("--stream-json", "print each event as a line of JSON, and then the result").conflicts("json"))
    .action(run);
}
