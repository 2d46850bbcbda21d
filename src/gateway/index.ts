import type { Completions } from "../api/completion.js";
import type { LocalRuntime } from "../api/local-admin.js";
import { newSecret } from "../base/secrets.js";
import type { Settings } from "../config/settings.js";
import { adminToken, existingToken } from "./admin-token.js";
import { Authenticator } from "./auth.js";
import { announce } from "./discovery.js";
import type { Logger } from "./log.js";
import { originCheck } from "./origin.js";
import { type Listening, listen } from "./server.js";
import type { Services } from "./services.js";
import { Stopping } from "./stopping.js";

export { createLogger, type Logger } from "./log.js";

interface GatewayOptions {
  settings: Settings;
  hostname: string;
  /** 0 picks a free one. */
  port: number;
  logger: Logger;
}

export interface Gateway extends Listening {
  /** The admin's. */
  token: string;
}

function ownServer({ settings, logger, hostname }: GatewayOptions): Omit<Services, "instance" | "auth"> {
  const checkOrigin = originCheck(settings.allowedHosts, hostname);
  return { settings, logger, basePath: "", checkOrigin, stopping: new Stopping() };
}

/** Serves a runtime's sessions, and tells commands in the same home where. */
export async function startGateway(runtime: LocalRuntime, options: GatewayOptions): Promise<Gateway> {
  const { settings } = options;
  const admin = runtime.admin().gateway();
  const token = await adminToken(settings, admin.records);
  // A token from the environment is never written down. Commands get one that ends with this process.
  const local = settings.token === undefined ? token : newSecret();
  const instance = newSecret();
  const auth = new Authenticator([token, local], admin);
  const services = { ...ownServer(options), runtime, instance, auth };
  const { url, close } = await listen(services, options.hostname, options.port);
  try {
    const withdraw = announce(settings.home, { url, token: local, instance, pid: process.pid });
    return { url, token, close: () => close().finally(withdraw) };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Serves only the routes on which the caller holds the state. It opens no store and writes no file. */
export async function startStatelessGateway(completions: Completions, options: GatewayOptions): Promise<Gateway> {
  const token = (await existingToken(options.settings)) ?? newSecret();
  const auth = new Authenticator([token]);
  const services = { ...ownServer(options), completions, instance: newSecret(), auth };
  return { ...(await listen(services, options.hostname, options.port)), token };
}
