import { isObject } from "../base/json.js";
import { type Kind, object } from "./kinds.js";
import type { HostedAgent } from "./settings.js";

export const PRESETS: Readonly<Record<string, HostedAgent>> = {
  claude: {
    title: "Claude Code",
    install: "@agentclientprotocol/claude-agent-acp",
    command: "claude-agent-acp",
    args: [],
    // The transcript is saved as soon as a turn ends, so no write of it may be put off.
    env: { CLAUDE_CONFIG_DIR: "~/.claude", CLAUDE_CODE_EAGER_FLUSH: "1" },
    state: [".claude"],
    keep: [".claude/{projects,plans,tasks,todos}/**"],
    keys: ["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    mode: "default",
  },
  codex: {
    title: "Codex",
    install: "@agentclientprotocol/codex-acp",
    command: "codex-acp",
    args: [],
    env: { CODEX_HOME: "~/.codex" },
    state: [".codex"],
    keep: [".codex/sessions/**"],
    // Its databases name each transcript by an absolute path, which is another after a fork or a move.
    rebuilt: [".codex/*.sqlite"],
    keys: ["CODEX_API_KEY", "OPENAI_API_KEY"],
    mode: "read-only",
    modeWithoutSandbox: "agent-full-access",
    authMethod: "api-key",
  },
  opencode: {
    title: "OpenCode",
    install: "opencode-ai",
    command: "opencode",
    args: ["acp"],
    env: { XDG_DATA_HOME: "~/.local/share", OPENCODE_PERMISSION: '{"edit":"ask","bash":"ask","webfetch":"ask"}' },
    state: [".local/share/opencode"],
    keep: [".local/share/opencode/*.db", ".local/share/opencode/storage/**"],
    keys: ["OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"],
  },
  gemini: {
    title: "Gemini CLI",
    install: "@google/gemini-cli",
    command: "gemini",
    args: ["--acp"],
    env: {},
    state: [".gemini"],
    keep: [".gemini/projects.json", ".gemini/tmp/*/.project_root", ".gemini/tmp/*/chats/**"],
    keys: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    mode: "default",
  },
  pi: {
    title: "pi",
    install: "pi-acp",
    command: "pi-acp",
    args: [],
    env: {},
    state: [".pi"],
    keep: [".pi/agent/sessions/**", ".pi/pi-acp/**"],
    keys: ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"],
  },
};

const VARIABLE = /^[a-z_]\w*$/i;
const isText = (value: unknown): value is string => typeof value === "string" && !value.includes("\0");
const isWord = (value: unknown): boolean => isText(value) && value !== "";
const isList = (value: unknown, fits: (item: string) => boolean): boolean =>
  Array.isArray(value) && value.every((item) => isText(item) && fits(item));

function plainPath(path: string): string {
  return path.replace(/^~\//, "").replace(/\/$/, "");
}

/** Whether a relative path stays under the folder that it starts from. */
export function staysInside(path: string): boolean {
  return path.split("/").every((part) => !/^(\.{0,2}|~)$|\0/.test(part));
}

const FIELDS = new Map<string, (value: unknown) => boolean>([
  ["command", isWord],
  ["args", (value) => isList(value, () => true)],
  [
    "env",
    (value) =>
      isObject(value) &&
      isList(Object.values(value), () => true) &&
      isList(Object.keys(value), (name) => VARIABLE.test(name)),
  ],
  ["state", (value) => isList(value, (path) => staysInside(plainPath(path)))],
  ["keys", (value) => isList(value, (name) => VARIABLE.test(name))],
  ["mode", isWord],
]);

function agentFrom(name: string, value: unknown): HostedAgent | undefined {
  if (!/^[\w-]{1,64}$/.test(name) || !isObject(value)) return undefined;
  if (!Object.entries(value).every(([field, each]) => FIELDS.get(field)?.(each))) return undefined;
  const given = value as Partial<HostedAgent>;
  const preset = Object.hasOwn(PRESETS, name) ? PRESETS[name] : undefined;
  const command = given.command ?? preset?.command;
  if (command === undefined) return undefined;
  const state = given.state && { state: given.state.map(plainPath), keep: undefined, rebuilt: undefined };
  return {
    args: [],
    keys: [],
    state: [],
    ...preset,
    ...given,
    ...state,
    command,
    env: { ...preset?.env, ...given.env },
  };
}

/** An entry with a preset's name changes only the fields that it gives. */
export const hostedAgents: Kind<Readonly<Record<string, HostedAgent>>> = {
  expected:
    'JSON such as {"mine": {"command": "my-agent", "args": ["acp"], "env": {}, "state": [".my-agent"], "keys": ["MY_KEY"], "mode": "ask"}}, where state lists paths under $HOME',
  read(value, place) {
    const given = object.read(value, place);
    const rows = Object.entries(given ?? {}).map(([name, each]) => [name, agentFrom(name, each)] as const);
    if (!given || rows.some(([, agent]) => agent === undefined)) return undefined;
    return { ...PRESETS, ...(Object.fromEntries(rows) as Record<string, HostedAgent>) };
  },
};

const LOOKS_SECRET = /(KEY|TOKEN|SECRET|PASSWORD)$/i;

/** The variables that sign in any hosted agent. */
export function hostedKeyNames(agents: Readonly<Record<string, HostedAgent>>): string[] {
  return Object.values(agents).flatMap(({ keys }) => keys);
}

/** The credentials that are written in the setting itself. */
export function hostedSecrets(agents: Readonly<Record<string, HostedAgent>>): string[] {
  const configured = Object.entries(agents).filter(([name, agent]) => agent !== PRESETS[name]);
  return configured.flatMap(([, { env, keys }]) =>
    Object.entries(env).flatMap(([name, value]) => (LOOKS_SECRET.test(name) || keys.includes(name) ? [value] : [])),
  );
}
