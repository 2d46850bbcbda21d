import { homedir } from "node:os";
import { join } from "node:path";
import { PerdureError } from "../base/errors.js";
import { isObject } from "../base/json.js";
import { oneLine } from "../base/text.js";
import type { ChannelSettings } from "./channels.js";
import { readConfigFile } from "./config-file.js";
import { defaultSettings } from "./defaults.js";
import type { ReadContext } from "./kinds.js";
import type { Env, Limits, Settings } from "./settings.js";
import { readKeys } from "./stored-keys.js";
import { didYouMean } from "./suggest.js";
import { HOME, SETTINGS, type Setting } from "./table.js";

/** What a command line or a program sets. Durations are in milliseconds. */
export type Flags = Partial<Omit<Settings, "env" | "keys" | "limits" | "channels">> & {
  limits?: Partial<Limits>;
  channels?: Partial<Record<keyof Settings["channels"], Partial<ChannelSettings>>>;
};

export type Origin = "flag" | "environment" | "config";

export interface LoadedSettings {
  settings: Settings;
  /** Where each setting that is not a default came from, by its key in config.json. */
  origins: ReadonlyMap<string, Origin>;
}

type Values = Map<Setting, unknown>;

/** Kubernetes sets these in every pod, for a service named perdure. */
const KUBERNETES_LINK = /^PERDURE_(\w+_)?(SERVICE_(HOST|PORT)|PORT)(_|$)/;

function checked(setting: Setting, value: unknown, context: ReadContext, name: string): unknown {
  const read = setting.kind.read(value, context);
  if (read !== undefined) return read;
  const quotable = !setting.secret && typeof value !== "object";
  const given = quotable ? `, not ${oneLine(typeof value === "string" ? `"${value}"` : String(value), 60)}` : "";
  throw new PerdureError("invalid", `${name} must be ${setting.kind.expected}${given}.`);
}

function fromEnvironment(env: Env, context: ReadContext): Values {
  const known = [HOME, ...SETTINGS];
  const values: Values = new Map();
  for (const [name, value] of Object.entries(env)) {
    if (!name.startsWith("PERDURE_") || !value?.trim()) continue;
    if (env.KUBERNETES_SERVICE_HOST && KUBERNETES_LINK.test(name)) continue;
    const setting = known.find(({ variable }) => variable === name);
    if (!setting) {
      const variables = known.map(({ variable }) => variable);
      throw new PerdureError("invalid", `Unknown setting ${name} in the environment.${didYouMean(name, variables)}`);
    }
    values.set(setting, checked(setting, value, context, name));
  }
  return values;
}

/** Reads nested objects, in which `names` holds each setting under its dotted path. */
function fromTree(tree: object, names: Map<string, Setting>, context: ReadContext, where: string, prefix = ""): Values {
  const values: Values = new Map();
  for (const [part, value] of Object.entries(tree)) {
    const name = prefix + part;
    const setting = names.get(name);
    if (!setting && ![...names.keys()].some((known) => known.startsWith(`${name}.`))) {
      const hint = name === "home" ? ` Set ${HOME.variable} instead.` : didYouMean(name, [...names.keys()]);
      throw new PerdureError("invalid", `Unknown setting "${oneLine(name, 100)}"${where}.${hint}`);
    }
    if (value === undefined || value === null || value === "") continue;
    if (setting) {
      values.set(setting, checked(setting, value, context, `The setting "${name}"${where}`));
      continue;
    }
    if (!isObject(value)) throw new PerdureError("invalid", `The setting "${name}"${where} must be an object.`);
    for (const found of fromTree(value, names, context, where, `${name}.`)) values.set(...found);
  }
  return values;
}

function withField(target: object, [name = "", ...rest]: readonly string[], value: unknown): object {
  return { ...target, [name]: rest.length > 0 ? withField(Reflect.get(target, name), rest, value) : value };
}

function workingDirectory(): string {
  try {
    return process.cwd();
  } catch {
    throw new PerdureError("invalid", "The current directory no longer exists. Change to another one.");
  }
}

export function loadSettingsWithOrigins(flags: Flags, env: Env): LoadedSettings {
  const context = { directory: workingDirectory(), userHome: env.HOME || homedir() };
  const byField = new Map([HOME, ...SETTINGS].map((setting) => [setting.field.join("."), setting]));
  const flag = fromTree(flags, byField, { ...context, typed: true }, "");
  const environment = fromEnvironment(env, context);
  const home = String(flag.get(HOME) ?? environment.get(HOME) ?? join(context.userHome, ".perdure"));
  const file = join(home, "config.json");
  const byKey = new Map(SETTINGS.map((setting) => [setting.key, setting]));
  const config = fromTree(readConfigFile(file), byKey, { ...context, directory: home }, ` in ${file}`);

  let settings = defaultSettings(home, env);
  const keys = readKeys(home);
  if (Object.keys(keys).length > 0) settings.keys = keys;
  const origins = new Map<string, Origin>();
  const layers = { config, environment, flag };
  for (const origin of ["config", "environment", "flag"] as const) {
    for (const [setting, value] of layers[origin]) {
      // The table's types tie each kind to its field.
      settings = withField(settings, setting.field, value) as Settings;
      origins.set(setting.key, origin);
    }
  }
  return { settings, origins };
}

/** Precedence: flag, environment, config.json in the home, default. */
export function loadSettings(flags: Flags, env: Env): Settings {
  return loadSettingsWithOrigins(flags, env).settings;
}
