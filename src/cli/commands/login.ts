import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import type { Command } from "commander";
import { PerdureError } from "../../base/errors.js";
import { readUpTo } from "../../base/files.js";
import { findGateway } from "../../gateway/discovery.js";
import { withJson } from "../arguments.js";
import { askOnce } from "../confirm.js";
import { commandLine } from "../format.js";
import {
  keyQuestion,
  LOGINS,
  LONGEST_KEY,
  outrankedBy,
  providerNamed,
  RESTART_GATEWAY,
  removeKey,
  storeKey,
} from "../keys.js";
import { type JsonOption, note, printResult, warn } from "../output.js";
import { homeSettings } from "../own-home.js";

const PROVIDERS = LOGINS.join(", ");

async function ask(question: string, shown: boolean): Promise<string> {
  const output = shown ? process.stderr : new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output, terminal: true, historySize: 0 });
  if (!shown) process.stderr.write(question);
  const answer = await askOnce(terminal, question);
  if (!shown) process.stderr.write("\n");
  return answer;
}

async function logIn(given: string | undefined, options: JsonOption): Promise<void> {
  const settings = await homeSettings("login");
  const { isTTY } = process.stdin;
  if (given === undefined && !isTTY) {
    throw new PerdureError("invalid", `Name the provider, as in: ${commandLine("login", "anthropic")}`);
  }
  const provider = providerNamed(given ?? (await ask(`Provider (${PROVIDERS}): `, true)).trim());
  const key = isTTY
    ? await ask(`${keyQuestion(provider)}. It is not shown: `, false)
    : (await readUpTo(process.stdin, 2 * LONGEST_KEY)).bytes.toString();
  const stored = await storeKey(settings, provider, key);
  printResult(options, { provider: stored.provider, stored: true }, stored.text);
  if (await findGateway(settings.home, warn)) note(RESTART_GATEWAY);
}

async function logOut(given: string, options: JsonOption): Promise<void> {
  const settings = await homeSettings("logout");
  const provider = providerNamed(given);
  const removed = await removeKey(settings.home, provider);
  printResult(
    options,
    { provider, removed },
    removed ? `The key for ${provider} is removed.` : `No key is stored for ${provider}.`,
  );
  const other = outrankedBy(provider, settings);
  if (other) note(`${other} is still set.`);
  if (removed && (await findGateway(settings.home, warn))) note(RESTART_GATEWAY);
}

export function login(command: Command): void {
  withJson(command)
    .argument("[provider]", `${PROVIDERS}; the key is asked for, or read from standard input`)
    .action(logIn);
}

export function logout(command: Command): void {
  withJson(command).argument("<provider>", PROVIDERS).action(logOut);
}
