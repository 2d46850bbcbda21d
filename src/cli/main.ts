#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { isatty } from "node:tty";
import { Command, CommanderError } from "commander";
import { PerdureError } from "../base/errors.js";
import { EXIT, fail } from "./exit.js";
import { flushOutput, guardOutput } from "./output.js";
import { COMMANDS } from "./table.js";

function version(): string {
  return JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8")).version;
}

/** With no command named, it is `chat`. A file that is piped in is one prompt, not a line of chat each. */
function withCommand(args: string[]): string[] {
  const [first] = args;
  const named = first !== undefined && (!first.startsWith("-") || /^(-h|--help|-V|--version)$/.test(first));
  return named ? args : [isatty(0) ? "chat" : "run", ...args];
}

async function main(args: string[]): Promise<void> {
  const program = new Command("perdure")
    .description("AI agents whose sessions outlive every process.")
    .version(version(), "-V, --version", "print the version")
    .helpOption("-h, --help", "print this help")
    .helpCommand(false)
    .addHelpText("after", "\nA session is given by its id, its name, or the start of its id's random part.")
    .addHelpText("after", 'Run "perdure COMMAND --help" for a command\'s options.')
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .configureOutput({ outputError: () => {} })
    .enablePositionalOptions()
    .exitOverride();
  for (const [heading, rows] of Object.entries(COMMANDS)) {
    for (const [name, summary, load] of rows) {
      const command = program.command(name).description(summary).helpGroup(`${heading}:`).configureHelp({});
      if (name === args[0]) (await load()).define(command);
    }
  }
  await program.parseAsync(args[0] === "help" ? ["--help"] : args, { from: "user" });
}

const given = process.argv.slice(2);
const args = given[0] === "help" && given.length > 1 ? [...given.slice(1), "--help"] : withCommand(given);

function report(error: unknown): void {
  if (!(error instanceof CommanderError)) fail(error, args);
  // The help has been printed in place of a missing subcommand.
  else if (error.code === "commander.help" && error.exitCode !== 0) process.exitCode = EXIT.usage;
  else if (error.exitCode !== 0) {
    const topic = error.code === "commander.unknownCommand" ? "" : ` ${args[0]}`;
    const cause = error.message.replace(/^error: /, "");
    fail(new PerdureError("invalid", `${cause}\nRun "perdure${topic} --help" for its usage.`), args);
  }
}

async function exit(): Promise<never> {
  await flushOutput();
  process.exit();
}

guardOutput();
process.on("uncaughtException", (error) => {
  report(error);
  void exit();
});
await main(args).catch(report);
await exit();
