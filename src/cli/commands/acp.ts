import { type Command, Option } from "commander";
import { serveAcp } from "../../acp/index.js";
import { filled } from "../arguments.js";
import { agentOptions, createSession, flagsOf, openSession, type SessionOptions } from "../choose-session.js";
import { withConnection } from "../connect.js";
import { warn } from "../output.js";

function acp(options: SessionOptions, command: Command): Promise<void> {
  return withConnection(
    (connection) =>
      serveAcp({
        sessions: connection.sessions,
        create: (cwd) => createSession(connection, connection.local ? { cwd } : {}),
        open: (session, cwd) => openSession(connection, session, connection.local ? cwd : undefined),
        warn,
        version: command.parent?.version() ?? "",
        input: process.stdin,
        output: process.stdout,
      }),
    { flags: flagsOf(options), agent: options.agent, offlineFallback: true },
  );
}

export function define(command: Command): void {
  agentOptions(command)
    .option("--model <model>", "for new sessions, such as anthropic/claude-sonnet-4-5, or offline", filled)
    .addOption(new Option("--approve <mode>", "whether changes wait for you").choices(["ask", "sandbox", "auto"]))
    .action(acp);
}
