import type { LocalRuntime } from "../../api/local-admin.js";
import type { Settings } from "../../config/settings.js";

/** Where a library's `Runtime` keeps what `perdure/server` needs. A bundler's second copy of this has the same key. */
export const OPENED = Symbol.for("perdure.opened");

export interface Opened {
  host: LocalRuntime;
  settings: Settings;
  /** The names of those that a session can be made with. */
  agents: readonly string[];
  warn(message: string): void;
}
