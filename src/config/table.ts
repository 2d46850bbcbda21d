import { CHANNEL_NAMES } from "./channels.js";
import { hostedAgents, PRESETS } from "./hosted-agents.js";
import { headersByOrigin } from "./http-headers.js";
import * as kinds from "./kinds.js";
import { modelHeaders, prices } from "./model-kinds.js";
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

/** For each setting, its kind of value and its default. One that may be unset has no default. */
type Rows<T> = {
  [K in keyof T]: undefined extends T[K] ? [kinds.Kind<NonNullable<T[K]>>] : [kinds.Kind<T[K]>, T[K]];
};

const MB = 1024 * 1024;
const web = kinds.url("http", "https");

export const GENERAL: Rows<Omit<Settings, "home" | "env" | "keys" | "limits" | "channels">> = {
  model: [kinds.word],
  summaryModel: [kinds.word],
  fallbackModel: [kinds.word],
  outageMs: [kinds.duration(0), 900_000],
  contextWindow: [kinds.count(1000)],
  compactAt: [kinds.count(1000)],
  promptCache: [kinds.choice("auto", "short", "long"), "auto"],
  prices: [prices, {}],
  modelHeaders: [modelHeaders, {}],
  reasoning: [kinds.choice("off", "low", "medium", "high")],
  compatibleBaseUrl: [web],
  compatibleApiKey: [kinds.credential],
  stallMs: [kinds.duration(1), 300_000],
  agents: [kinds.path],
  hostedAgents: [hostedAgents, PRESETS],
  ownerHostedAgents: [kinds.list(kinds.word), []],
  instructions: [kinds.text],
  tools: [kinds.list(kinds.word)],
  workspace: [kinds.path],
  approve: [kinds.choice("ask", "auto", "sandbox", "plan"), "ask"],
  sandbox: [kinds.choice("auto", ...SANDBOXES), "auto"],
  network: [kinds.network, true],
  ownerAutoApprove: [kinds.toggle, true],
  ownerNetwork: [kinds.toggle, false],
  passEnv: [kinds.list(kinds.variableName), []],
  mounts: [kinds.list(kinds.mount), []],
  protectedPaths: [kinds.list(kinds.text), []],
  secrets: [kinds.list(kinds.variableName), []],
  setupCommand: [kinds.text],
  shellTimeoutMs: [kinds.duration(1), 120_000],
  fetchTimeoutMs: [kinds.duration(1), 30_000],
  fetchPrivate: [kinds.toggle, false],
  fetchTrustsProxy: [kinds.toggle, false],
  httpHeaders: [headersByOrigin, {}],
  mcpServers: [kinds.object, {}],
  idleMs: [kinds.duration(0), 600_000],
  maxCost: [kinds.dollars],
  token: [kinds.credential],
  url: [web],
  allowedHosts: [kinds.list(kinds.word), []],
  notify: [kinds.choice("bell", "desktop", "off"), "bell"],
  logLevel: [kinds.choice("debug", "info", "warn", "error", "silent"), "info"],
  traceContent: [kinds.toggle, false],
  databaseUrl: [kinds.url("postgres", "postgresql")],
  blobUrl: [kinds.url("s3", "file")],
  leaseMs: [kinds.duration(100), 5000],
  drainMs: [kinds.duration(0), 10_000],
};

export const LIMITS: Rows<Limits> = {
  messageBytes: [kinds.bytes, MB],
  attachmentBytes: [kinds.bytes, 20 * MB],
  requestBytes: [kinds.bytes, 32 * MB],
  jsonDepth: [kinds.count(1), 100],
  // A value takes at least a token, so a request that fits a window of a million is within this.
  jsonValues: [kinds.count(1), 1_000_000],
  waitingInputs: [kinds.count(1), 1000],
  outputBytes: [kinds.bytes, 50 * MB],
  steps: [kinds.count(1), 200],
  subagentDepth: [kinds.count(0), 3],
  snapshotFileBytes: [kinds.bytes, 50 * MB],
  snapshotFiles: [kinds.count(1), 200_000],
  importLineBytes: [kinds.bytes, 64 * MB],
  bundleBytes: [kinds.bytes, 4096 * MB],
  jobLogBytes: [kinds.bytes, MB],
  fetchBytes: [kinds.bytes, 5 * MB],
  awakeSessions: [kinds.count(1), 256],
  modelRetries: [kinds.count(0), Infinity],
  recoveries: [kinds.count(1), 5],
  schedules: [kinds.count(0), 100],
  processes: [kinds.count(8)],
  memoryBytes: [kinds.bytes],
  fileBytes: [kinds.bytes],
};

const SECRET = /^(token|hostedAgents|mcpServers|httpHeaders|modelHeaders|.*(Key|[uU]rl))$/;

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
  ...Object.entries(GENERAL).map(([name, [kind]]) => setting([name], kind)),
  ...Object.entries(LIMITS).map(([name, [kind]]) => setting(["limits", name], kind)),
  ...CHANNEL_NAMES.flatMap((channel) => [
    setting(["channels", channel, "allow"], kinds.list(kinds.senderId)),
    setting(["channels", channel, "apiUrl"], web),
  ]),
];
