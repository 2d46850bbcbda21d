import type { MiddlewareHandler } from "hono";
import type { Completions } from "../api/completion.js";
import type { LocalRuntime } from "../api/local-admin.js";
import type { Settings } from "../config/settings.js";
import type { Auth } from "./auth.js";
import type { Env } from "./env.js";
import type { Logger } from "./log.js";

/** What the gateway's routes share. */
export interface Services {
  settings: Settings;
  runtime?: LocalRuntime;
  /** What a stateless gateway has in place of a runtime. */
  completions?: Completions;
  /** Where another app has mounted the routes, such as `/ai`. Empty at the root. */
  basePath: string;
  /** Keeps the OpenAI routes, but for the list of models, to the admin. */
  openAiIsAdmins?: boolean;
  checkOrigin: MiddlewareHandler<Env>;
  /** The secret by which this process proves that it wrote the home's announcement. */
  instance: string;
  auth: Auth;
  /** Aborts when the gateway begins to stop. */
  stopping: AbortSignal;
  logger: Logger;
}
