import { CHANNEL_NAMES } from "./channels.js";
import * as kinds from "./kinds.js";
import { type Limits, SANDBOXES, type Settings } from "./settings.js";

export interface Setting {
  /** Where the value goes in `Settings`. */
  field: readonly string[];
  /** Its dotted path in config.json. */
  key: string;
  variable: string;
  kind: kinds.Kind<unknown>;
  /** Its value never appears in an error. */
  secret: boolean;
}

type KindsOf<T> = { [K in keyof T]: kinds.Kind<NonNullable<T[K]>> };

const web = kinds.url("http", "https");

const GENERAL: KindsOf<Omit<Settings, "home" | "env" | "limits" | "channels">> = {
  model: kinds.word,
  summaryModel: kinds.word,
  contextWindow: kinds.count(1000),
  reasoning: kinds.choice("off", "low", "medium", "high"),
  compatibleBaseUrl: web,
  compatibleApiKey: kinds.credential,
  stallMs: kinds.duration(1),
  instructions: kinds.text,
  tools: kinds.list(kinds.word),
  workspace: kinds.path,
  approve: kinds.choice("ask", "auto"),
  sandbox: kinds.choice("auto", ...SANDBOXES),
  network: kinds.toggle,
  ownerNetwork: kinds.toggle,
  passEnv: kinds.list(kinds.variableName),
  mounts: kinds.list(kinds.mount),
  protectedPaths: kinds.list(kinds.text),
  secrets: kinds.list(kinds.variableName),
  setupCommand: kinds.text,
  shellTimeoutMs: kinds.duration(1),
  fetchTimeoutMs: kinds.duration(1),
  fetchPrivate: kinds.toggle,
  mcpServers: kinds.object,
  idleMs: kinds.duration(0),
  maxCost: kinds.dollars,
  token: kinds.credential,
  url: web,
  allowedHosts: kinds.list(kinds.word),
  logLevel: kinds.choice("debug", "info", "warn", "error", "silent"),
  databaseUrl: kinds.url("postgres", "postgresql"),
  blobUrl: kinds.url("s3", "file"),
  leaseMs: kinds.duration(100),
  drainMs: kinds.duration(0),
};

const LIMITS: KindsOf<Limits> = {
  messageBytes: kinds.bytes,
  attachmentBytes: kinds.bytes,
  requestBytes: kinds.bytes,
  jsonDepth: kinds.count(1),
  waitingInputs: kinds.count(1),
  outputBytes: kinds.bytes,
  steps: kinds.count(1),
  subagentDepth: kinds.count(0),
  snapshotFileBytes: kinds.bytes,
  snapshotFiles: kinds.count(1),
  importLineBytes: kinds.bytes,
  bundleBytes: kinds.bytes,
  jobLogBytes: kinds.bytes,
  fetchBytes: kinds.bytes,
  awakeSessions: kinds.count(1),
  modelRetries: kinds.count(0),
  recoveries: kinds.count(1),
  schedules: kinds.count(0),
};

const SECRET = /^(token|mcpServers|.*(Key|[uU]rl))$/;

/** People write durations with a unit, so names lose their `Ms`. `limits.steps` is PERDURE_MAX_STEPS. */
function setting(field: string[], kind: kinds.Kind<unknown>): Setting {
  const key = field.join(".").replace(/Ms$/, "");
  const words = key.replace(/^limits\./, "max.").replace(/^channels\./, "");
  const variable = `PERDURE_${words.replace(/\.|(?=[A-Z])/g, "_").toUpperCase()}`;
  return { field, key, variable, kind, secret: SECRET.test(key) };
}

/** The home says where config.json is, so config.json can't set it. */
export const HOME: Setting = setting(["home"], kinds.path);

export const SETTINGS: readonly Setting[] = [
  ...Object.entries(GENERAL).map(([name, kind]) => setting([name], kind)),
  ...Object.entries(LIMITS).map(([name, kind]) => setting(["limits", name], kind)),
  ...CHANNEL_NAMES.flatMap((channel) => [
    setting(["channels", channel, "allow"], kinds.list(kinds.senderId)),
    setting(["channels", channel, "apiUrl"], web),
  ]),
];
