import { CHANNEL_NAMES } from "./channels.js";
import type { Limits, Settings } from "./settings.js";
import { GENERAL, LIMITS } from "./table.js";

/** Copies the values, so that no two settings objects share a list. */
function defaultsOf<T>(rows: Record<keyof T, readonly unknown[]>): T {
  const entries = Object.entries<readonly unknown[]>(rows).map(([name, [, value]]) => [name, structuredClone(value)]);
  return Object.fromEntries(entries) as T;
}

export const DEFAULT_LIMITS: Limits = defaultsOf<Limits>(LIMITS);

export function defaultSettings(home: string, env: Settings["env"]): Settings {
  const channels = CHANNEL_NAMES.map((name) => [name, { allow: [], apiUrl: undefined }]);
  const general = defaultsOf<Pick<Settings, keyof typeof GENERAL>>(GENERAL);
  return { home, ...general, channels: Object.fromEntries(channels), limits: DEFAULT_LIMITS, env };
}
