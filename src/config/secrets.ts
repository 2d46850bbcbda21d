import { PROXY_VARIABLES, withScheme } from "../base/network/proxies.js";
import { CHANNELS } from "./channels.js";
import { hostedKeyNames, hostedSecrets } from "./hosted-agents.js";
import { signInSecrets } from "./mcp-sign-ins.js";
import { headerLines } from "./model-kinds.js";
import type { Settings } from "./settings.js";

const SECRET_NAMES: ReadonlySet<string> = new Set([
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_AUTH_TOKEN",
  "ANTHROPIC_CUSTOM_HEADERS",
  "PERDURE_MODEL_HEADERS",
  "OPENAI_API_KEY",
  "GOOGLE_GENERATIVE_AI_API_KEY",
  "GOOGLE_API_KEY",
  "GEMINI_API_KEY",
  "OPENROUTER_API_KEY",
  "OLLAMA_API_KEY",
  "PERDURE_COMPATIBLE_API_KEY",
  "PERDURE_TOKEN",
  "PERDURE_DATABASE_URL",
  "PGPASSWORD",
  ...Object.values(CHANNELS).flatMap(({ tokens }) => tokens),
  "AWS_ACCESS_KEY_ID",
  "AWS_SECRET_ACCESS_KEY",
  "AWS_SESSION_TOKEN",
  "AWS_CONTAINER_AUTHORIZATION_TOKEN",
]);

/** Masking a shorter value, or one of these stand-ins, would blank out ordinary words. */
const SHORTEST = 8;
const ORDINARY = /^(password|postgres(ql)?|changeme|lm-studio|not-needed|placeholder|anything)$/i;

/** Whether a variable holds one of Perdure's credentials, or one that the settings call secret. */
export function isSecretName(name: string, settings: Pick<Settings, "secrets">): boolean {
  return SECRET_NAMES.has(name) || settings.secrets.includes(name);
}

/** The values to mask. */
export function secretValues(settings: Settings): string[] {
  const { env } = settings;
  const names = new Set([...SECRET_NAMES, ...settings.secrets, ...hostedKeyNames(settings.hostedAgents)]);
  const named = [...names].flatMap((name) => env[name] ?? []);
  const baseUrls = Object.keys(env).flatMap((name) => (name.endsWith("_BASE_URL") ? [env[name]] : []));
  const urls = [settings.databaseUrl, settings.blobUrl, settings.url, settings.compatibleBaseUrl, ...baseUrls];
  const proxies = PROXY_VARIABLES.flatMap((name) => env[name] ?? []).map(withScheme);
  const values = [...named, settings.token, settings.compatibleApiKey, settings.databaseUrl]
    .concat(
      [...named, ...urls, ...proxies].flatMap(passwordsIn),
      credentialsInHeaders(settings),
      Object.values(settings.keys ?? {}),
      signInSecrets(settings.home),
      hostedSecrets(settings.hostedAgents),
    )
    .map((value) => value?.trim() ?? "");
  return [...new Set(values)].filter(isMaskable);
}

export function isMaskable(value: string): boolean {
  return value.length >= SHORTEST && !ORDINARY.test(value);
}

function credentialsInHeaders({ env, modelHeaders, httpHeaders }: Settings): string[] {
  return [
    (env.ANTHROPIC_CUSTOM_HEADERS && headerLines(env.ANTHROPIC_CUSTOM_HEADERS)) || {},
    ...Object.values(modelHeaders),
    ...Object.values(httpHeaders),
  ]
    .flatMap((headers) => Object.entries(headers))
    .flatMap(([name, value]) =>
      /auth|key|token|secret|cookie|password/.test(name) ? value.replace(/^(Bearer|Basic) /i, "") : [],
    );
}

function passwordsIn(address: string | undefined): string[] {
  if (!address || !URL.canParse(address)) return [];
  const { password, searchParams } = new URL(address);
  const found = [password, searchParams.get("password") ?? ""];
  try {
    return [...found, decodeURIComponent(password)];
  } catch {
    return found;
  }
}
