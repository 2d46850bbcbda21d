import { CHANNEL_NAMES } from "./channels.js";
import type { Limits, Settings } from "./settings.js";

const MB = 1024 * 1024;

export const DEFAULT_LIMITS: Limits = {
  messageBytes: MB,
  attachmentBytes: 20 * MB,
  requestBytes: 32 * MB,
  jsonDepth: 100,
  waitingInputs: 1000,
  outputBytes: 50 * MB,
  steps: 200,
  subagentDepth: 3,
  snapshotFileBytes: 50 * MB,
  snapshotFiles: 200_000,
  importLineBytes: 64 * MB,
  bundleBytes: 4096 * MB,
  jobLogBytes: MB,
  fetchBytes: 5 * MB,
  awakeSessions: 256,
  modelRetries: 6,
  recoveries: 5,
  schedules: 100,
};

export function defaultSettings(home: string, env: Settings["env"]): Settings {
  const channels = CHANNEL_NAMES.map((name) => [name, { allow: [], apiUrl: undefined }]);
  return {
    home,
    model: undefined,
    summaryModel: undefined,
    contextWindow: undefined,
    reasoning: undefined,
    compatibleBaseUrl: undefined,
    compatibleApiKey: undefined,
    stallMs: 300_000,
    instructions: undefined,
    tools: undefined,
    workspace: undefined,
    approve: "ask",
    sandbox: "auto",
    network: true,
    ownerNetwork: false,
    passEnv: [],
    mounts: [],
    protectedPaths: [],
    secrets: [],
    setupCommand: undefined,
    shellTimeoutMs: 120_000,
    fetchTimeoutMs: 30_000,
    fetchPrivate: false,
    mcpServers: {},
    idleMs: 600_000,
    maxCost: undefined,
    token: undefined,
    url: undefined,
    allowedHosts: [],
    logLevel: "info",
    databaseUrl: undefined,
    blobUrl: undefined,
    leaseMs: 5000,
    drainMs: 10_000,
    channels: Object.fromEntries(channels) as Settings["channels"],
    limits: DEFAULT_LIMITS,
    env,
  };
}
