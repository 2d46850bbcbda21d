import { messageOf } from "../../base/errors.js";
import { outgoing } from "../../base/network/outgoing.js";
import type { Records } from "../../base/records.js";
import { readSignIn, signInPath } from "../../config/mcp-sign-ins.js";
import type { Settings } from "../../config/settings.js";
import { createMasker } from "../../session/format/mask.js";
import { ADMIN, type Header } from "../../session/format/state.js";
import type { Workspace } from "../../workspace/workspace.js";
import { digest } from "../text.js";
import type { Tool } from "../tool.js";
import { expanded, type Server, type ServerEntry, skipped, variablesOf } from "./entry.js";
import { Link } from "./link.js";
import type { Listing } from "./listing.js";
import { resourceTool } from "./resource-tool.js";
import { prefixOf, type ServerContext, serverTool } from "./server-tool.js";
import { serversFor } from "./servers.js";

const SECRET_NAME = /KEY|TOKEN|SECRET|PASSWORD|^AUTHORIZATION$/i;

export interface McpOptions {
  settings: Settings;
  /** A session that is yet to be made has no `id`. */
  header: Pick<Header, "owner" | "tools" | "workspace" | "project"> & Partial<Pick<Header, "id" | "spawn" | "group">>;
  records: Records;
  workspace(): Promise<Workspace>;
  /** Masks these from now on, wherever they turn up. */
  hide?(secrets: readonly string[]): void;
}

export interface OpenServer extends ServerContext {
  listing: Listing;
  tools: Tool[];
}

export interface Mcp {
  servers: OpenServer[];
  tools: Tool[];
  warnings: string[];
  /** False once the servers that would be used, or the sign-ins to them, are no longer these. */
  isCurrent(): Promise<boolean>;
  close(): Promise<void>;
}

function directoryOf({ project, workspace }: McpOptions["header"]): string | undefined {
  return project?.root ?? (workspace.kind === "directory" ? workspace.path : undefined);
}

/** Servers carry the admin's credentials, so other owners get none. */
export async function serversOf({ settings, records, header }: McpOptions, warnings: string[]): Promise<Server[]> {
  if (header.owner !== ADMIN || !mayReach(header.tools, "mcp__")) return [];
  const session = header.spawn?.ancestors[0] ?? header.id;
  const known = await serversFor({ settings, records, directory: directoryOf(header), session }, warnings);
  return known.filter(({ name }) => mayReach(header.tools, prefixOf(name)));
}

function entryToUse({ entry, literal }: Server, { env }: Settings): ServerEntry {
  return literal ? entry : expanded(entry, env);
}

function signedInAt(server: Server, settings: Settings): number | undefined {
  try {
    const entry = entryToUse(server, settings);
    return entry.type === "stdio" ? undefined : readSignIn(signInPath(settings.home, entry.url))?.at;
  } catch {
    // Opening the server reports a variable that is missing.
    return undefined;
  }
}

/** Starts nothing. Throws the reason when the entry can't be used. */
export function linkTo(server: Server, options: McpOptions): ServerContext {
  const { settings, header, records, workspace } = options;
  const entry = entryToUse(server, settings);
  const secrets = new Set(credentialsOf(server, entry, settings));
  const hide = (more: readonly string[]): void => {
    for (const secret of more) if (secret.length >= 8) secrets.add(secret);
    options.hide?.(more);
  };
  const link = new Link(entry, {
    name: server.literal && entry.type !== "stdio" ? "ITS_URL" : server.name,
    home: settings.home,
    records,
    workspace,
    variant: entry.type === "stdio" ? directoryOf(header) : signedInAt(server, settings),
    maxMessageBytes: settings.limits.outputBytes,
    fetch: outgoing(settings).fetch,
    hide,
  });
  return { server, link, mask: (text) => createMasker([...secrets])(text), group: header.group === true };
}

export async function openMcp(options: McpOptions): Promise<Mcp> {
  const warnings: string[] = [];
  const links: Link[] = [];
  const fingerprintOf = (servers: Server[]): string =>
    digest(servers.map((server) => [server, signedInAt(server, options.settings)]));
  const wanted = await serversOf(options, warnings);
  const fingerprint = fingerprintOf(wanted);

  const open = async (server: Server): Promise<OpenServer | string> => {
    let context: ServerContext | undefined;
    try {
      const linked = linkTo(server, options);
      context = linked;
      links.push(linked.link);
      const listing = await linked.link.listing();
      const tools: Tool[] = listing.tools.map((tool) => serverTool(tool, linked));
      return { ...linked, listing, tools: listing.hasResources ? [...tools, resourceTool(linked, listing)] : tools };
    } catch (error) {
      return skipped(server, context?.mask(messageOf(error)) ?? messageOf(error));
    }
  };
  const opened = await Promise.all(wanted.map(open));
  const servers = opened.filter((outcome) => typeof outcome !== "string");
  const unusable = servers.flatMap(({ server, listing }) =>
    listing.unusable.map(
      (entry) => `Skipped a tool or prompt of the MCP server "${server.name}" with no name: ${entry}`,
    ),
  );
  return {
    servers,
    tools: [...new Map(servers.flatMap(({ tools }) => tools).map((tool) => [tool.name, tool])).values()],
    warnings: [...warnings, ...opened.filter((outcome) => typeof outcome === "string"), ...unusable.slice(0, 10)],
    isCurrent: async () => fingerprintOf(await serversOf(options, [])) === fingerprint,
    async close(): Promise<void> {
      await Promise.allSettled(links.map((link) => link.close()));
    },
  };
}

/** Whether the allowed names, which may end in `*`, can match a tool whose name starts with `prefix`. */
function mayReach(allowed: readonly string[], prefix: string): boolean {
  return allowed.some(
    (name) => name.startsWith(prefix) || (name.endsWith("*") && prefix.startsWith(name.slice(0, -1))),
  );
}

/** The values of the variables, and of the entry's own variables and headers, that are named like secrets. */
function credentialsOf(server: Server, entry: ServerEntry, { env }: Settings): string[] {
  const named = variablesOf(server.entry).map((name) => [name, env[name] ?? ""] as const);
  return [...named, ...Object.entries(entry.type === "stdio" ? entry.env : entry.headers)]
    .flatMap(([name, value]) => (SECRET_NAME.test(name) ? value.replace(/^(Bearer|Basic) /i, "") : []))
    .filter((value) => value.length >= 8);
}
