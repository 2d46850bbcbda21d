import type { Completions } from "../api/completion.js";
import type { LocalRuntime } from "../api/local-admin.js";
import type { Settings } from "../config/settings.js";
import type { Authenticator } from "./auth.js";
import type { Logger } from "./log.js";
import type { Stopping } from "./stopping.js";

/** What the gateway's routes share. */
export interface Services {
  settings: Settings;
  runtime?: LocalRuntime;
  /** What a stateless gateway has in place of a runtime. */
  completions?: Completions;
  hostname: string;
  /** The secret by which this process proves that it wrote the home's announcement. */
  instance: string;
  auth: Authenticator;
  stopping: Stopping;
  logger: Logger;
}
