import type { Expand, FindPaths, InDirectory } from "../../api/requests.js";
import { commandIn, mentionsIn } from "../../api/typed-text.js";
import type { CommandList, Expansion } from "../../api/views.js";
import { ignoring } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { ADMIN, type Header } from "../../session/format/state.js";
import type { FileReader } from "../../tools/briefing/search-roots.js";
import type { Command } from "../../tools/commands/command.js";
import type { WorkspaceFiles } from "../../workspace/workspace.js";
import { boundElsewhere } from "../cluster/bound.js";
import type { Engine } from "../engine/engine.js";
import { checkTextSize, requireAdmin } from "./checks.js";
import { locate } from "./configure.js";

// What helps a person to write a message: commands, and the workspace's paths.

/** Only a session that exists has an `id`. */
type Subject = Header | (FileReader["header"] & { id?: undefined; checkpoint: null });

/** As `create` would place it. With no directory it has no files. */
export async function unmadeSession(engine: Engine, owner: string, { cwd }: InDirectory): Promise<Subject> {
  if (cwd !== undefined) requireAdmin(owner, "choose a cwd");
  const directory = cwd ?? (owner === ADMIN ? engine.settings.workspace : undefined);
  if (directory !== undefined) return { owner, checkpoint: null, ...(await locate(engine, directory)) };
  return { owner, checkpoint: null, workspace: { kind: "managed", name: "" }, project: null };
}

/** Undefined while there are none to read here: the directory is gone, on another node, or yet to be filled. */
async function filesOf(engine: Engine, subject: Subject): Promise<WorkspaceFiles | undefined> {
  const { workspace: ref, checkpoint } = subject;
  if (subject.id === undefined ? ref.kind === "managed" : boundElsewhere(engine, subject) !== undefined)
    return undefined;
  return engine.workspaces.files({ ref, checkpoint }).catch(ignoring("not_found"));
}

/** A fork gets its files when it first wakes. Until then, lists go by the directory that it was made from. */
async function filesToList(engine: Engine, subject: Subject): Promise<WorkspaceFiles | undefined> {
  const { workspace: ref, owner } = subject;
  const own = await filesOf(engine, subject);
  if (own || ref.kind !== "managed" || !ref.source || owner !== ADMIN) return own;
  const source = { ref: { kind: "directory", path: ref.source }, checkpoint: null } as const;
  return engine.workspaces.files(source).catch(ignoring("not_found", "forbidden"));
}

/** What is sent must come from the session's own files, so a fork that has none yet is woken. */
async function filesToSend(engine: Engine, header: Header): Promise<WorkspaceFiles | undefined> {
  const own = await filesOf(engine, header);
  if (own || header.workspace.kind !== "managed" || !header.checkpoint) return own;
  return engine.scheduler.hold(header.id, ({ resources }) => resources.workspace());
}

/** The first command of a name wins. */
async function findCommands(
  engine: Engine,
  subject: Subject,
  workspace: WorkspaceFiles | undefined,
  warnings: string[],
): Promise<Command[]> {
  const reader = { header: subject, settings: engine.settings, workspace };
  const { fileCommands } = await import("../../tools/commands/files.js");
  const { skillCommands } = await import("../../tools/commands/skills.js");
  const found = [...(await fileCommands(reader, warnings)), ...(await skillCommands(reader, warnings))];
  if (engine.mcp) {
    const { mcpCommands } = await import("./mcp-commands.js");
    found.push(...(await mcpCommands(engine, { tools: engine.settings.tools ?? ["mcp__*"], ...subject })));
  }
  const commands = new Map<string, Command>();
  for (const command of found) {
    if (!commands.has(command.name.toLowerCase())) commands.set(command.name.toLowerCase(), command);
  }
  return [...commands.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

export async function commandsOf(engine: Engine, subject: Subject): Promise<CommandList> {
  const warnings: string[] = [];
  const found = await findCommands(engine, subject, await filesToList(engine, subject), warnings);
  const commands = found.map(({ name, description, hint, source }) => ({
    name,
    description: oneLine(engine.mask(description), 200),
    hint: oneLine(engine.mask(hint), 80),
    source,
  }));
  return { commands, warnings: warnings.map(engine.mask) };
}

export async function pathsOf(
  engine: Engine,
  subject: Subject,
  { query = "", limit = 20 }: FindPaths,
): Promise<string[]> {
  const workspace = await filesToList(engine, subject);
  return workspace ? (await import("../../tools/files/complete.js")).completePath(workspace, query, limit) : [];
}

export async function expand(engine: Engine, header: Header, { text: typed }: Expand): Promise<Expansion> {
  checkTextSize(engine, "The message", typed);
  const called = commandIn(typed);
  if (!called && mentionsIn(typed).length === 0) return { command: null, text: typed, attachments: [] };
  const workspace = await filesToSend(engine, header);
  const commands = called ? await findCommands(engine, header, workspace, []) : [];
  const command = commands.find(({ name }) => name.toLowerCase() === called?.name.toLowerCase());
  const text = command ? await command.expand(called?.args ?? "") : typed;
  const { mentionedFiles } = await import("../../tools/files/mentions.js");
  const attachments = workspace ? await mentionedFiles(workspace, text, engine.settings.limits) : [];
  return { command: command?.name ?? null, text: command ? engine.mask(text) : text, attachments };
}
