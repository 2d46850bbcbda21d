import type { Admin } from "../api/admin.js";
import type { Projects } from "../api/project-views.js";
import type { Sessions } from "../api/sessions.js";
import { ignoring, PerdureError } from "../base/errors.js";
import { waitNotice } from "../base/wait.js";
import type { Client, ClientOptions } from "../client/index.js";
import type { Fetch } from "../client/transport.js";
import { loadAgents } from "../config/agents-file.js";
import { type Flags, type LoadedSettings, loadSettingsWithOrigins } from "../config/load.js";
import type { Settings } from "../config/settings.js";
import { findGateway } from "../gateway/discovery.js";
import type { Host } from "../runtime/host.js";
import { warn } from "./output.js";

/** The command's flags that bear on its runtime. */
export interface ConnectOptions extends Pick<Flags, "model" | "approve" | "agents"> {
  cwd?: string;
  /** The agent of new sessions. */
  agent?: string;
  /** With no provider configured, use `offline` instead of refusing. */
  offlineFallback?: boolean;
}

export interface Connection extends LoadedSettings {
  sessions: Sessions;
  admin: Admin;
  projects(): Promise<Projects>;
  /** Set when the runtime is in this process. */
  host?: Host;
  /** Set when it is behind a gateway. */
  url?: string;
  /** The runtime sees this machine's directories, and lets us choose among them. */
  local: boolean;
  offlineFallback: boolean;
  agent?: string;
}

type Route = Omit<Connection, keyof LoadedSettings | "offlineFallback" | "agent">;

export function flagsOf({ cwd, model, approve, agents }: ConnectOptions): Flags {
  return { workspace: cwd, model, approve, agents };
}

/** The client tries again in silence while a gateway is away. */
function tellingOfOutages({ url, fetch: send = fetch }: ClientOptions): Fetch {
  let waiting: ((what: string) => void) | undefined;
  return async (address, init) => {
    try {
      const response = await send(address, init);
      waiting = undefined;
      return response;
    } catch (error) {
      waiting ??= waitNotice(warn);
      if (!init.signal?.aborted) waiting(`the gateway at ${new URL(url).origin} to come back`);
      throw error;
    }
  };
}

async function throughGateway(options: ClientOptions): Promise<Route & { sessions: Client }> {
  const client = (await import("../client/index.js")).createClient({ ...options, fetch: tellingOfOutages(options) });
  return { sessions: client, admin: client.admin, projects: async () => client.project, url: options.url, local: true };
}

async function throughUrl(url: string, settings: Settings): Promise<Route> {
  const loopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);
  // The home's token goes to no other machine.
  const kept = loopback ? (await import("../gateway/admin-token.js")).existingToken(settings) : undefined;
  const token = (await kept) ?? settings.token;
  if (token === undefined) throw new PerdureError("invalid", "PERDURE_URL needs PERDURE_TOKEN, the gateway's token.");
  const route = await throughGateway({ url, token });
  // Only the admin may list tokens.
  const tokens = loopback ? await route.sessions.admin.tokens().catch(ignoring("forbidden")) : undefined;
  return { ...route, local: tokens !== undefined };
}

async function inThisProcess(settings: Settings, offlineFallback: boolean): Promise<Route> {
  const [{ openHost }, { withProjects }, { ADMIN }] = await Promise.all([
    import("../runtime/open-host.js"),
    import("../project/project-agent.js"),
    import("../session/format/state.js"),
  ]);
  const host = await withProjects(openHost, {
    settings,
    agents: await loadAgents(settings.agents),
    serve: false,
    offlineFallback,
    warn,
  });
  const services = { sessions: host.sessions(ADMIN), admin: host.admin() };
  const projects = async (): Promise<Projects> =>
    (await import("../project/projects.js")).localProjects({ ...services, home: settings.home });
  return { ...services, projects, host, local: true };
}

async function routeTo(settings: Settings, offlineFallback: boolean): Promise<Route> {
  if (settings.url !== undefined) return throughUrl(settings.url, settings);
  const gateway = await findGateway(settings.home, warn);
  return gateway ? throughGateway(gateway) : inThisProcess(settings, offlineFallback);
}

/** Works with PERDURE_URL's gateway, else with the one that is serving the home, else with a runtime in this process. */
export async function withConnection<T>(
  options: ConnectOptions,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const { agent, offlineFallback = false } = options;
  const loaded = loadSettingsWithOrigins(flagsOf(options), process.env);
  const route = await routeTo(loaded.settings, offlineFallback);
  try {
    return await work({ ...loaded, ...route, agent, offlineFallback });
  } finally {
    await route.host?.close();
  }
}

type Action<Args extends unknown[]> = (...args: Args) => Promise<void>;

/** A command's action that gets a connection before its own arguments. */
export function connected<Args extends unknown[]>(work: Action<[Connection, ...Args]>): Action<Args> {
  return (...args) => withConnection({}, (connection) => work(connection, ...args));
}

/** Where the person is working. A gateway elsewhere can't see the current directory, and makes workspaces of its own. */
export function projectDirectory({ settings, local }: Connection): string | undefined {
  return settings.workspace ?? (local ? process.cwd() : undefined);
}
