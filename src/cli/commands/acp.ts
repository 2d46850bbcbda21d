import { type Command, Option } from "commander";
import { serveAcp } from "../../acp/index.js";
import { keepEditorServers } from "../../tools/mcp/servers.js";
import { filled } from "../arguments.js";
import { agentOptions, createSession, openSession } from "../choose-session.js";
import { type Connection, type ConnectOptions, withConnection } from "../connect.js";
import { warn } from "../output.js";

/** The entries hold keys and name this machine's programs, so they go only to a runtime that shares this home. */
async function useServers({ settings }: Connection, session: string, entries: Record<string, object>): Promise<void> {
  if (settings.url === undefined) return keepEditorServers(settings.home, session, entries);
  const names = Object.keys(entries).join(", ");
  if (names)
    warn(`The editor's MCP servers (${names}) are not used with PERDURE_URL. Add them to the gateway's config.json.`);
}

function acp(options: ConnectOptions, command: Command): Promise<void> {
  return withConnection({ ...options, offlineFallback: true }, (connection) =>
    serveAcp({
      sessions: connection.sessions,
      create: (cwd) => createSession(connection, connection.local ? { cwd } : {}),
      open: (session, cwd) => openSession(connection, session, connection.local ? cwd : undefined),
      useServers: (session, entries) => useServers(connection, session, entries),
      warn,
      version: command.parent?.version() ?? "",
      input: process.stdin,
      output: process.stdout,
    }),
  );
}

export function define(command: Command): void {
  agentOptions(command)
    .option("--model <model>", "for new sessions, such as anthropic/claude-sonnet-4-5, or offline", filled)
    .addOption(
      new Option("--approve <mode>", "whether changes wait for you").choices(["ask", "sandbox", "auto", "plan"]),
    )
    .action(acp);
}
