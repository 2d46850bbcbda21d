import type { Completions } from "../api/completion.js";
import type { LocalRuntime } from "../api/local-admin.js";
import type { Settings } from "../config/settings.js";
import type { Authenticator } from "./auth.js";
import type { Logger } from "./log.js";
import type { Stopping } from "./stopping.js";

/** What the gateway's routes share. */
export interface Services {
  settings: Settings;
  /** A stateless gateway has none. */
  runtime: LocalRuntime | undefined;
  completions(owner: string): Completions;
  hostname: string;
  /** The secret by which this process proves that it wrote the home's announcement. */
  instance: string;
  auth: Authenticator;
  stopping: Stopping;
  logger: Logger;
}
