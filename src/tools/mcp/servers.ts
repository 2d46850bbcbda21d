import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { TrustRecords } from "../../api/local-admin.js";
import { isSecretName } from "../../config/secrets.js";
import type { Settings } from "../../config/settings.js";
import { JsonObject } from "../../session/format/content.js";
import { sessionFolder } from "../../workspace/session-folder.js";
import { makeFolder, readJson, writeDurably } from "../../workspace/snapshots/durable.js";
import { type Server, serversIn, skipped, variablesOf } from "./entry.js";
import { projectServers } from "./trust.js";

interface Scope {
  settings: Settings;
  records: TrustRecords;
  directory: string | undefined;
  /** The session that an editor may have passed servers for. */
  session?: string | undefined;
}

/** A private file that goes with its session. The entries hold keys, so they stay out of the log and of backups. */
function editorFile(home: string, session: string): string {
  return join(sessionFolder(home, session), "mcp-servers.json");
}

/** Replaces the servers that an editor passed for a session. */
export async function keepEditorServers(home: string, session: string, entries: JsonObject): Promise<void> {
  const file = editorFile(home, session);
  if (Object.keys(entries).length === 0) return rm(file, { force: true });
  await makeFolder(dirname(file));
  await writeDurably(file, JSON.stringify(entries));
}

async function fromEditor(home: string, session: string, warnings: string[]): Promise<Server[]> {
  const entries = (await readJson(editorFile(home, session), JsonObject)) ?? {};
  return serversIn(entries, "the editor", warnings).map((server) => ({ ...server, literal: true }));
}

/** The config wins a clash, and then the editor, so that a project can't inherit the approvals given to another server. */
export async function serversFor(
  { settings, records, directory, session }: Scope,
  warnings: string[],
): Promise<Server[]> {
  const servers = serversIn(settings.mcpServers, join(settings.home, "config.json"), warnings);
  const isFree = ({ name }: Server): boolean =>
    !Object.hasOwn(settings.mcpServers, name) && !servers.some((other) => other.name === name);
  if (session) servers.push(...(await fromEditor(settings.home, session, warnings)).filter(isFree));
  if (directory === undefined) return servers;
  const project = await projectServers(directory, records);
  warnings.push(...project.warnings);
  if (project.servers.length > 0 && !project.trusted) {
    warnings.push(`The MCP servers in ${project.file} are off until you review them with "perdure mcp trust".`);
    return servers;
  }
  for (const server of project.servers.filter(isFree)) {
    const own = variablesOf(server.entry).find((name) => isSecretName(name, { secrets: [] }));
    if (own) warnings.push(skipped(server, `only a server in config.json may be given ${own}`));
    else servers.push(server);
  }
  return servers;
}
