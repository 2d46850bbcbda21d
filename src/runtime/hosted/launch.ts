import { join } from "node:path";
import { messageOf } from "../../base/errors.js";
import { isObject, tryParseJson } from "../../base/json.js";
import { oneLine } from "../../base/text.js";
import { hostedSecrets } from "../../config/hosted-agents.js";
import { isMaskable } from "../../config/secrets.js";
import type { HostedAgent, SandboxName, Settings } from "../../config/settings.js";

// What an agent is started with, and what to tell a person when it does not work.

export interface Named {
  name: string;
  hosted: HostedAgent;
}

/** For a provider's key: its name in `perdure login`, and the variable that says where the key is valid. */
const PROVIDERS: Readonly<Record<string, [login: string, address?: string]>> = {
  CLAUDE_CODE_OAUTH_TOKEN: ["claude", "ANTHROPIC_BASE_URL"],
  ANTHROPIC_API_KEY: ["anthropic", "ANTHROPIC_BASE_URL"],
  ANTHROPIC_AUTH_TOKEN: ["", "ANTHROPIC_BASE_URL"],
  CODEX_API_KEY: ["", "OPENAI_BASE_URL"],
  OPENAI_API_KEY: ["openai", "OPENAI_BASE_URL"],
  GEMINI_API_KEY: ["google"],
  OPENROUTER_API_KEY: ["openrouter"],
};
const AUTH_REQUIRED = -32000;

/** The one credential that the agent gets, with its address. Empty when there is none. */
export function credentialOf(hosted: HostedAgent, { env, keys = {} }: Settings): Record<string, string> {
  const written = hosted.keys.find((name) => hosted.env[name]);
  if (written) return { [written]: hosted.env[written] ?? "" };
  for (const name of hosted.keys) {
    const [login = "", address = ""] = PROVIDERS[name] ?? [];
    const key = env[name]?.trim() || keys[login];
    // Our own client takes Anthropic's address with its version, which the agents add themselves.
    const url = address === "ANTHROPIC_BASE_URL" ? env[address]?.replace(/\/v1\/?$/, "") : env[address];
    if (key) return { [name]: key, ...(url && { [address]: url }) };
  }
  return {};
}

/** The secret values among the agent's variables. */
export function handedKeysOf({ name, hosted }: Named, settings: Settings): string[] {
  const credential = credentialOf(hosted, settings);
  const keys = [...hosted.keys.map((variable) => credential[variable] ?? ""), ...hostedSecrets({ [name]: hosted })];
  return keys.map((key) => key.trim()).filter(isMaskable);
}

export function environmentOf(hosted: HostedAgent, settings: Settings, home: string): Record<string, string> {
  const own = Object.entries(hosted.env).map(([name, value]) => [
    name,
    value.startsWith("~/") ? join(home, value.slice(2)) : value,
  ]);
  return withCodexAddress({ ...credentialOf(hosted, settings), ...Object.fromEntries(own), HOME: home });
}

/** Codex reads no OPENAI_BASE_URL, and would send a key that is meant for another server to OpenAI. */
function withCodexAddress(env: Record<string, string>): Record<string, string> {
  const config = tryParseJson(env.CODEX_CONFIG ?? "{}");
  if (!env.CODEX_HOME || !env.OPENAI_BASE_URL || !isObject(config)) return env;
  return { ...env, CODEX_CONFIG: JSON.stringify({ openai_base_url: env.OPENAI_BASE_URL, ...config }) };
}

export function installAdvice({ command, install }: HostedAgent): string {
  const reach = "put its folder on your PATH, which the sandbox can read";
  return install ? `Install it with \`npm install -g ${install}\`, and ${reach}.` : `Install ${command}, and ${reach}.`;
}

export function signInAdvice({ name, hosted }: Named): string {
  if (hosted.keys.length === 0) return `Name the variable that holds its key in hostedAgents.${name}.keys.`;
  const login = hosted.keys.map((key) => PROVIDERS[key]?.[0]).find(Boolean);
  const how =
    login === "claude"
      ? "With a subscription, run `claude setup-token`, and give the token to `perdure login claude`. That takes an API key too."
      : `Set ${hosted.keys.join(" or ")} where Perdure runs${login ? `, or run \`perdure login ${login}\`` : ""}.`;
  return `${how} Then restart the gateway, if one runs.`;
}

/** An agent that can't reach its provider only fails or falls silent. */
export function networkAdvice({ network }: Settings): string {
  return network === true ? "" : " It reaches its provider only if PERDURE_NETWORK lists that host.";
}

/** Root can't make a user namespace without a capability, and bubblewrap has dropped them all. */
export function nestingWarning({ name, hosted }: Named, sandbox: SandboxName, uid = process.getuid?.()): string[] {
  const { modeWithoutSandbox, mode } = hosted;
  if (!modeWithoutSandbox || mode === modeWithoutSandbox || sandbox !== "bubblewrap" || uid !== 0) return [];
  return [
    `Perdure runs as root, so ${name} can't start its own sandbox inside Perdure's. A command that it runs without ` +
      "asking for approval fails, and is not logged. One that is approved works. To fix this, run Perdure as another user, " +
      `or set hostedAgents.${name}.mode to "${modeWithoutSandbox}", in which it asks nothing.`,
  ];
}

const NEEDS_NEWER_NODE =
  /(requires?|needs?|unsupported)\b.{0,30}\bnode|EBADENGINE|ERR_UNKNOWN_BUILTIN_MODULE|ERR_REQUIRE_ESM|SyntaxError|is not a function/i;

/** `said` is the end of its standard error. */
export function exitMessage({ name, hosted }: Named, code: number | null, said: string, hasAnswered: boolean): string {
  const words = said.trim() ? ` It said: ${oneLine(said, 600)}` : "";
  if (!hasAnswered && (code === 127 || code === 126))
    return `The agent ${name} is not installed, or can't be run in the sandbox. ${installAdvice(hosted)}${words}`;
  if (!hasAnswered && NEEDS_NEWER_NODE.test(said))
    return `The agent ${name} did not start, and may need a newer Node. Put Node 22 or newer first on your PATH.${words}`;
  const how = code === null ? "was killed" : `exited with code ${code}`;
  const advice = hasAnswered ? "Send a message to start it again." : `Check that \`${hosted.command}\` runs.`;
  return `The agent ${name} ${how}. ${advice}${words}`;
}

export function isSignInError(error: unknown): boolean {
  return Object(error).code === AUTH_REQUIRED;
}

export function errorMessage(agent: Named, error: unknown, settings: Settings): string {
  const { data } = Object(error) as { data?: unknown };
  const said = oneLine(`${messageOf(error)} ${data ? JSON.stringify(data) : ""}`, 600);
  return isSignInError(error)
    ? `The agent ${agent.name} is not signed in. ${signInAdvice(agent)} It said: ${said}`
    : `The agent ${agent.name} failed. Send a message to try again.${networkAdvice(settings)} It said: ${said}`;
}
