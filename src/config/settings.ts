import type { ChannelName, ChannelSettings } from "./channels.js";

export type Env = Readonly<Record<string, string | undefined>>;

/** Each is a file in workspace/sandbox/kinds/. `auto` takes the first that works on the machine. */
export const SANDBOXES = ["bubblewrap", "sandbox-runtime", "none"] as const;
export type SandboxName = (typeof SANDBOXES)[number];

export interface Limits {
  messageBytes: number;
  attachmentBytes: number;
  requestBytes: number;
  jsonDepth: number;
  jsonValues: number;
  waitingInputs: number;
  outputBytes: number;
  steps: number;
  subagentDepth: number;
  snapshotFileBytes: number;
  snapshotFiles: number;
  importLineBytes: number;
  bundleBytes: number;
  jobLogBytes: number;
  fetchBytes: number;
  awakeSessions: number;
  /** Infinity unless it is set, so that `outageMs` alone ends an outage. */
  modelRetries: number;
  recoveries: number;
  schedules: number;
  /** These three bound a sandbox. Undefined means none for the admin, and a default for other owners. */
  processes: number | undefined;
  memoryBytes: number | undefined;
  fileBytes: number | undefined;
}

/** Dollars for a million tokens. */
export interface Prices {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** A program that speaks the Agent Client Protocol on its standard streams. */
export interface HostedAgent {
  command: string;
  args: readonly string[];
  /** A value that starts with `~/` is a path under the agent's `$HOME`. */
  env: Readonly<Record<string, string>>;
  /** The paths under `$HOME` that hold its sessions. */
  state: readonly string[];
  /** Globs under `$HOME`. When they are given, no other file in `state` is saved or restored. */
  keep?: readonly string[];
  /** Globs of indexes that it makes from the files in `keep`. They are removed whenever those are restored. */
  rebuilt?: readonly string[];
  /** Variables that can sign it in. It gets the first that is set, and no other. */
  keys: readonly string[];
  /** Its mode that asks before it changes anything. */
  mode?: string;
  /** The rest is known only of presets. */
  title?: string;
  install?: string;
  /** How it is told to sign in with the key. */
  authMethod?: string;
  /** In its other modes, it runs the commands that it does not ask about in a bubblewrap of its own. */
  modeWithoutSandbox?: string;
}

export interface Settings {
  home: string;
  /** Undefined when none is set. The model layer then chooses from the keys in `env`. */
  model: string | undefined;
  summaryModel: string | undefined;
  /** Takes over a run during an outage. */
  fallbackModel: string | undefined;
  /** How long a run waits out a provider's passing failures. */
  outageMs: number;
  contextWindow: number | undefined;
  /** Tokens. Undefined leaves it to the model layer. */
  compactAt: number | undefined;
  promptCache: "auto" | "short" | "long";
  /** By model. They replace the catalogue's. */
  prices: Record<string, Prices>;
  /** By provider. */
  modelHeaders: Record<string, Record<string, string>>;
  reasoning: "off" | "low" | "medium" | "high" | undefined;
  compatibleBaseUrl: string | undefined;
  compatibleApiKey: string | undefined;
  /** How long a model's stream may stay silent. */
  stallMs: number;
  /** The path of a module whose default export is an array of agents. */
  agents: string | undefined;
  /** The presets, and those that are configured. */
  hostedAgents: Readonly<Record<string, HostedAgent>>;
  /** The hosted agents that owners other than the admin may use. */
  ownerHostedAgents: string[];
  instructions: string | undefined;
  /** The tools that a new session may use. Undefined means all. */
  tools: string[] | undefined;
  workspace: string | undefined;
  approve: "ask" | "sandbox" | "auto" | "plan";
  /** Whether owners other than the admin may set `approve: "auto"` and make rules. */
  ownerAutoApprove: boolean;
  sandbox: "auto" | SandboxName;
  /** Or the hosts that commands may reach: `name`, `*.name` or an address, each with an optional port. */
  network: boolean | string[];
  /** Whether the commands of owners other than the admin have a network. */
  ownerNetwork: boolean;
  /** Further host variables that commands see. */
  passEnv: string[];
  mounts: { path: string; writable: boolean }[];
  /** Paths or globs, relative to the workspace, that tools can't change. */
  protectedPaths: string[];
  /** Names of further variables whose values are masked. */
  secrets: string[];
  /** Rebuilds ignored files when a workspace is restored on another machine. Undefined means `init.sh`, if present. */
  setupCommand: string | undefined;
  shellTimeoutMs: number;
  fetchTimeoutMs: number;
  fetchPrivate: boolean;
  /** Whether `fetch` gives a proxy the host's name, and so leaves it to the proxy where that name leads. */
  fetchTrustsProxy: boolean;
  /** Further headers for every request to an origin. Their names are in lower case. */
  httpHeaders: Record<string, Record<string, string>>;
  /** As written. Each entry is checked when it is used, so that one bad entry costs only itself. */
  mcpServers: Record<string, unknown>;
  idleMs: number;
  maxCost: number | undefined;
  token: string | undefined;
  url: string | undefined;
  /** Host names, besides loopback, under which the gateway may be reached. */
  allowedHosts: string[];
  /** How the chat tells that a run waits or has ended. */
  notify: "bell" | "desktop" | "off";
  logLevel: "debug" | "info" | "warn" | "error" | "silent";
  /** Whether spans hold prompts, replies, arguments and results. */
  traceContent: boolean;
  databaseUrl: string | undefined;
  blobUrl: string | undefined;
  leaseMs: number;
  drainMs: number;
  channels: Record<ChannelName, ChannelSettings>;
  limits: Limits;
  /** The process's variables. Provider keys and chat tokens are read from here. */
  env: Env;
  /** What `login` stored, by provider. They are kept apart from `env`, so that no child process inherits one. */
  keys?: Readonly<Record<string, string>>;
}
