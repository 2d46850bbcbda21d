import type { Command } from "commander";

/** Adds a command's arguments, options and action. The process exits when the action's promise settles. */
export type Define = (command: Command) => void;

export type Row = readonly [name: string, summary: string, load: () => Promise<{ define: Define }>];

/** For short commands that share a file, which exports one `Define` for each. */
function group<Name extends string>(load: () => Promise<Record<Name, Define>>): (name: Name) => Row[2] {
  return (name) => async () => ({ define: (await load())[name] });
}

const runs = group(() => import("./commands/runs.js"));
const sessions = group(() => import("./commands/sessions.js"));
const context = group(() => import("./commands/context.js"));
const keys = group(() => import("./commands/login.js"));
const checkpoints = group(() => import("./commands/checkpoints.js"));

/** Every command, under its heading in the help. Only the file of the one that is asked for is loaded. */
export const COMMANDS: Readonly<Record<string, readonly Row[]>> = {
  Work: [
    ["chat", "Talk with the agent. This is the default command", () => import("./commands/chat.js")],
    ["run", "Give the agent a task, and wait for its answer", () => import("./commands/run.js")],
    ["resume", "Finish whatever a session had under way", runs("resume")],
    ["approve", "Allow a call that is waiting", runs("approve")],
    ["deny", "Refuse a call that is waiting", runs("deny")],
    ["approvals", "List what waits for the operator, across owners", () => import("./commands/approvals.js")],
    ["answer", "Answer the agent's question", runs("answer")],
    ["cancel", "Stop a session's run", sessions("cancel")],
    ["exec", "Run a command in a session's shell, with no model", runs("exec")],
    ["project", "Build a long project, one verified feature at a time", () => import("./commands/project.js")],
    ["acp", "Serve an editor, over the Agent Client Protocol", () => import("./commands/acp.js")],
  ],
  Sessions: [
    ["list", "List this project's sessions, newest first", sessions("list")],
    ["show", "Print a session's transcript", () => import("./commands/show.js")],
    ["search", "Search the text of all sessions", sessions("search")],
    ["rename", "Give a session a name", sessions("rename")],
    ["sleep", "End a session's processes until it next wakes", sessions("sleep")],
    ["delete", "Delete a session", sessions("remove")],
    ["import", "Bring in Claude Code, Codex or pi sessions, or a bundle", () => import("./commands/import.js")],
    ["export", "Write a session as a bundle, or as Markdown", () => import("./commands/export.js")],
  ],
  Context: [
    ["context", "Show what the next request holds", context("context")],
    ["compact", "Replace earlier turns with a summary", context("compact")],
    ["clear", "Drop the conversation, and keep files and memory", context("clear")],
    ["pin", "Keep a message word for word through compactions", context("pin")],
  ],
  Checkpoints: [
    ["fork", "Branch off the conversation, files and shell", checkpoints("fork")],
    ["try", "Give one task to several forks, and compare what they did", () => import("./commands/try.js")],
    ["rewind", "Go back to an earlier entry", checkpoints("rewind")],
    ["history", "List the points that a session can go back to", checkpoints("history")],
    ["diff", "Compare a session's files with its start, or another's", checkpoints("diff")],
    ["apply", "Bring a fork's changes back", checkpoints("apply")],
    ["state", "Print a checkpoint's directory, variables and services", checkpoints("state")],
  ],
  Gateway: [
    ["serve", "Start the gateway: web page, HTTP API and chat channels", () => import("./commands/serve.js")],
    ["schedule", "Wake a session at set times", () => import("./commands/schedule.js")],
    ["webhook", "Let another service wake a session", () => import("./commands/webhook.js")],
    ["token", "Manage other owners' tokens and limits", () => import("./commands/token.js")],
    ["pair", "Admit a chat user", () => import("./commands/pair.js")],
  ],
  Upkeep: [
    ["login", "Store a provider's key", keys("login")],
    ["logout", "Remove a stored key", keys("logout")],
    ["rules", 'Manage the "always allow" rules', () => import("./commands/rules.js")],
    ["trust", "Trust the allow rules and hooks in a project's .claude", () => import("./commands/trust.js")],
    ["mcp", "List MCP servers, and trust a project's", () => import("./commands/mcp.js")],
    ["gc", "Free what no session refers to", sessions("gc")],
    ["backup", "Copy the home, also while the gateway runs", () => import("./commands/backup.js")],
    ["doctor", "Check the setup and the store, and repair the store", () => import("./commands/doctor.js")],
    ["migrate", "Move this home into a PostgreSQL cluster", () => import("./commands/migrate.js")],
  ],
};
