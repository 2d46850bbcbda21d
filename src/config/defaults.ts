import { isObject } from "../base/json.js";
import { CHANNEL_NAMES } from "./channels.js";
import type { Limits, Settings } from "./settings.js";
import { GENERAL, LIMITS } from "./table.js";

/** No two settings objects share a list or a table. What is in one stays itself, which is how a preset is recognised. */
function copyOf(value: unknown): unknown {
  return Array.isArray(value) ? [...value] : isObject(value) ? { ...value } : value;
}

function defaultsOf<T>(rows: Record<keyof T, readonly unknown[]>): T {
  const entries = Object.entries<readonly unknown[]>(rows).map(([name, [, value]]) => [name, copyOf(value)]);
  return Object.fromEntries(entries) as T;
}

export const DEFAULT_LIMITS: Limits = defaultsOf<Limits>(LIMITS);

export function defaultSettings(home: string, env: Settings["env"]): Settings {
  const channels = CHANNEL_NAMES.map((name) => [name, { allow: [], apiUrl: undefined }]);
  const general = defaultsOf<Pick<Settings, keyof typeof GENERAL>>(GENERAL);
  return { home, ...general, channels: Object.fromEntries(channels), limits: DEFAULT_LIMITS, env };
}
