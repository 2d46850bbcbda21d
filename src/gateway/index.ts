import type { Settings } from "../config/settings.js";
import type { Models } from "../model/model.js";
import { newSecret } from "../runtime/access/secrets.js";
import type { Host } from "../runtime/host.js";
import { adminToken, existingToken } from "./admin-token.js";
import { Authenticator } from "./auth.js";
import { announce } from "./discovery.js";
import type { Logger } from "./log.js";
import { listen } from "./server.js";
import { Stopping } from "./stopping.js";

export { createLogger, type Logger } from "./log.js";

interface Place {
  hostname: string;
  /** 0 picks a free one. */
  port: number;
  logger: Logger;
}

export interface Gateway {
  url: string;
  /** The admin's. */
  token: string;
  /** Ends streams and waits at once, and gives other requests `drainMs`. Close the host afterwards. */
  close(): Promise<void>;
}

/** Serves a host's sessions, and tells commands in the same home where. */
export async function startGateway({ host, hostname, port, logger }: Place & { host: Host }): Promise<Gateway> {
  const { settings, models, records } = host;
  const token = await adminToken(host);
  // A token from the environment is never written down. Commands get one that ends with this process.
  const local = settings.token === undefined ? token : newSecret();
  const instance = newSecret();
  const auth = new Authenticator([token, local], records);
  const services = { settings, models, host, hostname, instance, auth, stopping: new Stopping(), logger };
  const { url, close } = await listen(services, port);
  try {
    const withdraw = announce(settings.home, { url, token: local, instance, pid: process.pid });
    return { url, token, close: () => close().finally(withdraw) };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Serves only the routes on which the caller holds the state. It opens no store and writes no file. */
export async function startStatelessGateway(options: Place & { settings: Settings; models: Models }): Promise<Gateway> {
  const token = (await existingToken(options.settings)) ?? newSecret();
  const auth = new Authenticator([token]);
  const services = { ...options, host: undefined, instance: newSecret(), auth, stopping: new Stopping() };
  return { ...(await listen(services, options.port)), token };
}
