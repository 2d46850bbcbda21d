import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Command } from "commander";
import type { TrustRecords } from "../../api/local-admin.js";
import { messageOf, PerdureError } from "../../base/errors.js";
import { outgoing } from "../../base/network/outgoing.js";
import { oneLine } from "../../base/text.js";
import { signInPath } from "../../config/mcp-sign-ins.js";
import type { Settings } from "../../config/settings.js";
import { didYouMean } from "../../config/suggest.js";
import { expanded, type RemoteEntry, type Server, serversIn, signsIn } from "../../tools/mcp/entry.js";
import { serversFor } from "../../tools/mcp/servers.js";
import { type ProjectServers, projectServers, trustProjectServers } from "../../tools/mcp/trust.js";
import { identifyProject } from "../../workspace/project.js";
import { withJson } from "../arguments.js";
import { withBrowser } from "../browser.js";
import { confirm } from "../confirm.js";
import { commandLine, counted, table } from "../format.js";
import { type JsonOption, note, printResult, warn } from "../output.js";
import { localSettings, withTrust } from "../own-home.js";

interface Here {
  settings: Settings;
  records: TrustRecords;
  root: string;
  project: ProjectServers;
}

async function withProject(work: (here: Here) => Promise<void>): Promise<void> {
  const settings = localSettings();
  await withTrust(settings, async (records) => {
    const { root } = await identifyProject(settings.workspace ?? process.cwd(), settings.home);
    const project = await projectServers(root, records);
    for (const warning of project.warnings) warn(warning);
    await work({ settings, records, root, project });
  });
}

/** Arguments, variables, headers and a URL's path may hold keys. */
function targetOf({ entry }: Server): string {
  return entry.type === "stdio" ? entry.command : entry.url.replace(/\/\/(?:[^/]*@)?([^/?]*).*/, "//$1");
}

function list(options: JsonOption): Promise<void> {
  return withProject(async ({ settings, project }) => {
    const warnings: string[] = [];
    const configured = serversIn(settings.mcpServers, join(settings.home, "config.json"), warnings);
    for (const warning of warnings) warn(warning);
    const servers = [...configured, ...project.servers].map((server) => {
      const trusted = project.trusted || configured.includes(server);
      return { name: server.name, type: server.entry.type, target: targetOf(server), file: server.file, trusted };
    });
    const rows = servers.map(({ name, trusted, target, file }) => [name, trusted ? "yes" : "no", target, file]);
    printResult(options, { servers }, table(["NAME", "TRUSTED", "SERVER", "FROM"], rows));
    if (servers.length === 0) note("No MCP servers are set in config.json or in this project's .mcp.json.");
    if (servers.some(({ trusted }) => !trusted)) note(`To use this project's: ${commandLine("mcp", "trust")}`);
  });
}

function trust(options: JsonOption & { yes?: boolean }): Promise<void> {
  return withProject(async ({ records, root, project: { file, servers, fingerprint } }) => {
    if (servers.length === 0) throw new PerdureError("not_found", `${file} names no usable MCP server.`);
    // Each entry is shown in full, since this is what the person agrees to.
    for (const { name, entry } of servers) note(`${name}: ${JSON.stringify({ ...entry, timeoutMs: undefined })}`);
    if (!options.yes) await confirm(`Let this project's sessions use ${counted(servers.length, "server")}?`);
    await trustProjectServers(root, records, fingerprint);
    printResult(options, { file, trusted: true }, `Trusted ${file}, until it changes.`);
  });
}

function untrust(options: JsonOption): Promise<void> {
  return withProject(async ({ records, root, project: { file } }) => {
    await trustProjectServers(root, records, null);
    printResult(options, { file, trusted: false }, `${file} is not trusted.`);
  });
}

/** Takes a server that sessions here would use, or the address of one that an editor passes. */
async function remoteNamed(name: string, { settings, records, root }: Here): Promise<RemoteEntry> {
  const warnings: string[] = [];
  const servers = /^https?:\/\//i.test(name)
    ? serversIn({ [name]: { url: name } }, "", warnings)
    : await serversFor({ settings, records, directory: root }, warnings);
  const server = servers.find((each) => each.name === name);
  if (!server) {
    for (const warning of warnings) warn(warning);
    const names = servers.map((each) => each.name);
    throw new PerdureError("not_found", `No MCP server that is on is named "${name}".${didYouMean(name, names)}`);
  }
  if (!signsIn(server.entry)) {
    const why = (server.entry as Server["entry"]).type === "stdio" ? "runs on stdio" : "has an Authorization header";
    throw new PerdureError("invalid", `The MCP server "${name}" ${why}, so it takes no sign-in.`);
  }
  try {
    return expanded(server.entry, settings.env) as RemoteEntry;
  } catch (error) {
    throw new PerdureError("invalid", `The MCP server "${name}" can't be used: ${messageOf(error)}.`);
  }
}

function login(name: string, options: JsonOption): Promise<void> {
  return withProject(async (here) => {
    const entry = await remoteNamed(name, here);
    const { signIn } = await import("../../tools/mcp/sign-in.js");
    const needs = { home: here.settings.home, fetch: outgoing(here.settings).fetch };
    await withBrowser(entry.oauth?.callbackPort ?? 0, (browser) => signIn(entry, browser, needs)).catch((error) => {
      throw new PerdureError("failed", `Can't sign in to "${name}": ${oneLine(messageOf(error), 300)}`);
    });
    printResult(options, { name, signedIn: true }, `Signed in to ${name}. Sessions use it from their next message.`);
  });
}

function logout(name: string, options: JsonOption): Promise<void> {
  return withProject(async (here) => {
    const path = signInPath(here.settings.home, (await remoteNamed(name, here)).url);
    const said = existsSync(path) ? `Removed the sign-in to ${name}.` : `There was no sign-in to ${name}.`;
    await rm(path, { force: true });
    printResult(options, { name, signedIn: false }, said);
  });
}

export function define(command: Command): void {
  withJson(command.command("list")).description("List the servers, and start none").action(list);
  withJson(command.command("trust"))
    .description("Show this project's .mcp.json, and trust it as it is now")
    .option("-y, --yes", "don't ask first")
    .action(trust);
  withJson(command.command("login <server>")).description("Sign in to a remote server with OAuth").action(login);
  withJson(command.command("logout <server>")).description("Remove that sign-in from this machine").action(logout);
  withJson(command.command("untrust")).description("Take that trust back").action(untrust);
}
