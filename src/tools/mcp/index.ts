import { join } from "node:path";
import { messageOf } from "../../base/errors.js";
import { outgoing } from "../../base/network/outgoing.js";
import type { Records } from "../../base/records.js";
import { isSecretName } from "../../config/secrets.js";
import type { Settings } from "../../config/settings.js";
import { createMasker } from "../../session/format/mask.js";
import { ADMIN, type Header } from "../../session/format/state.js";
import type { Workspace } from "../../workspace/workspace.js";
import type { Tool } from "../tool.js";
import { expanded, type Server, serversIn, skipped, variablesOf } from "./entry.js";
import { Link } from "./link.js";
import { prefixOf, serverTool } from "./server-tool.js";
import { projectServers } from "./trust.js";

export interface McpOptions {
  settings: Settings;
  header: Header;
  records: Records;
  workspace(): Promise<Workspace>;
}

export interface Mcp {
  tools: Tool[];
  warnings: string[];
  close(): Promise<void>;
}

/** The tools of a session's servers. They carry the admin's credentials, so other owners get none. */
export async function openMcp(options: McpOptions): Promise<Mcp> {
  const { settings, header, records, workspace } = options;
  const warnings: string[] = [];
  const links: Link[] = [];
  const directory = header.project?.root ?? (header.workspace.kind === "directory" ? header.workspace.path : undefined);
  const usesMcp = header.owner === ADMIN && mayReach(header.tools, "mcp__");
  const known = usesMcp ? await serversOf(options, directory, warnings) : [];
  const servers = known.filter(({ name }) => mayReach(header.tools, prefixOf(name)));

  const open = async (server: Server): Promise<Tool[] | string> => {
    const mask = createMasker(credentialsOf(server, settings));
    try {
      const maxMessageBytes = settings.limits.outputBytes;
      const { fetch } = outgoing(settings);
      const link = new Link(expanded(server.entry, settings.env), {
        records,
        workspace,
        directory,
        maxMessageBytes,
        fetch,
      });
      links.push(link);
      return (await link.tools()).map((tool) => serverTool(tool, { server, link, mask, group: header.group === true }));
    } catch (error) {
      return skipped(server, mask(messageOf(error)));
    }
  };
  const opened = await Promise.all(servers.map(open));
  const tools = opened.filter((outcome) => typeof outcome !== "string").flat();
  return {
    tools: [...new Map(tools.map((tool) => [tool.name, tool])).values()],
    warnings: [...warnings, ...opened.filter((outcome) => typeof outcome === "string")],
    async close(): Promise<void> {
      await Promise.allSettled(links.map((link) => link.close()));
    },
  };
}

async function serversOf(
  { settings, records }: McpOptions,
  root: string | undefined,
  warnings: string[],
): Promise<Server[]> {
  const servers = serversIn(settings.mcpServers, join(settings.home, "config.json"), warnings);
  if (root === undefined) return servers;
  const project = await projectServers(root, records);
  warnings.push(...project.warnings);
  if (project.servers.length > 0 && !project.trusted) {
    warnings.push(`The MCP servers in ${project.file} are off until you review them with "perdure mcp trust".`);
    return servers;
  }
  // The config wins a clash, so that a project can't inherit the approvals given to another server.
  for (const server of project.servers.filter(({ name }) => !Object.hasOwn(settings.mcpServers, name))) {
    const own = variablesOf(server.entry).find((name) => isSecretName(name, { secrets: [] }));
    if (own) warnings.push(skipped(server, `only a server in config.json may be given ${own}`));
    else servers.push(server);
  }
  return servers;
}

/** Whether the allowed names, which may end in `*`, can match a tool whose name starts with `prefix`. */
function mayReach(allowed: readonly string[], prefix: string): boolean {
  return allowed.some(
    (name) => name.startsWith(prefix) || (name.endsWith("*") && prefix.startsWith(name.slice(0, -1))),
  );
}

function credentialsOf({ entry }: Server, { env }: Settings): string[] {
  const names = variablesOf(entry).filter((name) => /KEY|TOKEN|SECRET|PASSWORD/i.test(name));
  return names.map((name) => env[name] ?? "").filter((value) => value.length >= 8);
}
