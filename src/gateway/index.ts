import type { Completions } from "../api/completion.js";
import type { LocalRuntime } from "../api/local-admin.js";
import { newSecret } from "../base/secrets.js";
import { adminToken, existingToken } from "./admin-token.js";
import { Authenticator } from "./auth.js";
import { announce } from "./discovery.js";
import { type Listening, type ListenOptions, listen } from "./server.js";

export { createLogger, type Logger } from "./log.js";

export interface Gateway extends Listening {
  /** The admin's. */
  token: string;
}

/** Serves a runtime's sessions, and tells commands in the same home where. */
export async function startGateway(runtime: LocalRuntime, options: ListenOptions): Promise<Gateway> {
  const { settings } = options;
  const admin = runtime.admin().gateway();
  const token = await adminToken(settings, admin.records);
  // A token from the environment is never written down. Commands get one that ends with this process.
  const local = settings.token === undefined ? token : newSecret();
  const instance = newSecret();
  const auth = new Authenticator([token, local], admin);
  const { url, close } = await listen(options, { runtime, instance, auth });
  try {
    const withdraw = announce(settings.home, { url, token: local, instance, pid: process.pid });
    return { url, token, close: () => close().finally(withdraw) };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Serves only the routes on which the caller holds the state. It opens no store and writes no file. */
export async function startStatelessGateway(completions: Completions, options: ListenOptions): Promise<Gateway> {
  const token = (await existingToken(options.settings)) ?? newSecret();
  const auth = new Authenticator([token]);
  return { ...(await listen(options, { completions, instance: newSecret(), auth })), token };
}
