import type { Settings } from "../config/settings.js";
import type { Models } from "../model/model.js";
import type { Host } from "../runtime/host.js";
import type { Authenticator } from "./auth.js";
import type { Logger } from "./log.js";
import type { Stopping } from "./stopping.js";

export interface Services {
  settings: Settings;
  models: Models;
  /** A stateless gateway has none. */
  host: Host | undefined;
  hostname: string;
  instance: string;
  auth: Authenticator;
  stopping: Stopping;
  logger: Logger;
}
