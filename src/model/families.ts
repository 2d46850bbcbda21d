import { headerLines } from "../config/model-kinds.js";
import type { Env, Settings } from "../config/settings.js";

export interface Family {
  /** Any of these holds the key. The first is the one to recommend. */
  keyVariables: readonly string[];
  urlVariables: readonly string[];
  defaultUrl?: string;
  /** Offered when the key is set. Families that have these need a key. */
  suggested?: readonly string[];
  /** For a model that the catalogue does not know. */
  window: number;
  /** The longest reply that the family's current models all allow. */
  maxOutput: number;
}

/** In the order in which a default model is chosen. */
export const FAMILIES = {
  anthropic: {
    keyVariables: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    urlVariables: ["ANTHROPIC_BASE_URL"],
    defaultUrl: "https://api.anthropic.com/v1",
    suggested: ["claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5"],
    window: 200_000,
    maxOutput: 32_000,
  },
  openai: {
    keyVariables: ["OPENAI_API_KEY"],
    urlVariables: ["OPENAI_BASE_URL"],
    defaultUrl: "https://api.openai.com/v1",
    suggested: ["gpt-6.1-sol", "gpt-6-astra", "gpt-6-luna"],
    window: 128_000,
    maxOutput: 32_000,
  },
  google: {
    keyVariables: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"],
    urlVariables: ["GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL", "GOOGLE_GENERATIVE_AI_BASE_URL", "GOOGLE_BASE_URL"],
    defaultUrl: "https://generativelanguage.googleapis.com/v1beta",
    suggested: ["gemini-3.8-flash", "gemini-3.1-pro-preview"],
    window: 1_000_000,
    maxOutput: 32_000,
  },
  openrouter: {
    keyVariables: ["OPENROUTER_API_KEY"],
    urlVariables: ["OPENROUTER_BASE_URL"],
    defaultUrl: "https://openrouter.ai/api/v1",
    suggested: ["anthropic/claude-sonnet-5.5"],
    window: 128_000,
    maxOutput: 16_000,
  },
  ollama: {
    keyVariables: ["OLLAMA_API_KEY"],
    urlVariables: ["OLLAMA_BASE_URL", "OLLAMA_HOST"],
    defaultUrl: "http://127.0.0.1:11434/v1",
    window: 8192,
    maxOutput: 8192,
  },
  compatible: {
    keyVariables: ["PERDURE_COMPATIBLE_API_KEY"],
    urlVariables: ["PERDURE_COMPATIBLE_BASE_URL"],
    window: 32_768,
    maxOutput: 8192,
  },
} satisfies Record<string, Family>;

export type FamilyName = keyof typeof FAMILIES;
export const FAMILY_NAMES = Object.keys(FAMILIES) as FamilyName[];

export interface Variable {
  name: string;
  value: string;
}

/** A model of a built-in family, and where to reach it. */
export interface Endpoint {
  family: FamilyName;
  modelId: string;
  baseUrl: string;
  key: Variable | undefined;
  headers: Record<string, string>;
}

function firstSet(names: readonly string[], env: Env): Variable | undefined {
  return names.map((name) => ({ name, value: env[name]?.trim() ?? "" })).find(({ value }) => value !== "");
}

/** The `compatible` family's variables are settings, which config.json can hold too. */
function variablesOf(family: FamilyName, settings: Settings): Env {
  if (family !== "compatible") return settings.env;
  return {
    PERDURE_COMPATIBLE_BASE_URL: settings.compatibleBaseUrl,
    PERDURE_COMPATIBLE_API_KEY: settings.compatibleApiKey,
  };
}

/** A key that is set by other means than `login`, and so outranks a stored one. */
export function givenKey(family: FamilyName, settings: Settings): Variable | undefined {
  return firstSet(FAMILIES[family].keyVariables, variablesOf(family, settings));
}

function keyOf(family: FamilyName, settings: Settings): Variable | undefined {
  const value = settings.keys?.[family]?.trim();
  return (
    givenKey(family, settings) ?? (value ? { name: `the key from \`perdure login ${family}\``, value } : undefined)
  );
}

/** Whether the person has given the family a key, or a local server's address or model. */
export function isSetUp(family: FamilyName, settings: Settings): boolean {
  const { urlVariables, suggested }: Family = FAMILIES[family];
  if (keyOf(family, settings)) return true;
  return (
    !suggested &&
    Boolean(firstSet(urlVariables, variablesOf(family, settings)) ?? settings.model?.startsWith(`${family}/`))
  );
}

export function suggestedIds(settings: Settings): string[] {
  return FAMILY_NAMES.flatMap((name) => {
    const { suggested = [] }: Family = FAMILIES[name];
    return keyOf(name, settings) ? suggested.map((modelId) => `${name}/${modelId}`) : [];
  });
}

/** OLLAMA_HOST is also the address that the server binds, so it may be a bare `0.0.0.0` or `:11434`. */
function ollamaUrl(value: string): string {
  const local = value.replace(/^(https?:\/\/)?(0\.0\.0\.0|(?=:\d))/, (_, scheme = "") => `${scheme}127.0.0.1`);
  if (local.includes("://")) return local;
  return `http://${local}${/:\d+(\/|$)|\//.test(local) ? "" : ":11434"}`;
}

/** Each provider's own tools take the root with or without its version, so both are accepted. */
function baseUrlOf(family: FamilyName, value: string): string | undefined {
  const text = family === "ollama" ? ollamaUrl(value) : value;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username !== "" || url.password !== "") return undefined;
  const root = url.origin + url.pathname.replace(/\/+$/, "").replace(/\/chat\/completions$/, "");
  if (/\/v\d\w*$/.test(root)) return root + url.search;
  if (family === "anthropic") return `${root}/v1`;
  if (family === "google") return `${root}/v1beta`;
  if (family === "ollama") return `${root.replace(/\/api$/, "")}/v1`;
  return root + url.search;
}

/** The extra headers of a provider's requests, with their names in lower case, or why they can't be sent. */
function headersOf(family: FamilyName, { env, modelHeaders }: Settings): Record<string, string> | string {
  const own = modelHeaders[family] ?? {};
  if (family !== "anthropic") return own;
  const custom = headerLines(env.ANTHROPIC_CUSTOM_HEADERS ?? "");
  if (!custom) return "ANTHROPIC_CUSTOM_HEADERS must have one `Name: value` on each line, in ASCII.";
  const workspace = env.ANTHROPIC_WORKSPACE_ID?.trim();
  if (workspace && !/^[\w-]+$/.test(workspace)) return "ANTHROPIC_WORKSPACE_ID must be an id, such as wrkspc_01AbC.";
  return { ...(workspace && { "anthropic-workspace-id": workspace }), ...custom, ...own };
}

/** Where the model is, or why it can't be called. */
export function endpointOf(id: string, settings: Settings): Endpoint | { problem: string } {
  const family = FAMILY_NAMES.find((name) => id.startsWith(`${name}/`));
  const modelId = id.slice(id.indexOf("/") + 1);
  if (!family || modelId.trim() === "") {
    const form = `Write PROVIDER/MODEL, where PROVIDER is one of ${FAMILY_NAMES.join(", ")}; or write offline.`;
    return { problem: `${JSON.stringify(id.slice(0, 200))} is not a model name. ${form}` };
  }
  const { keyVariables, urlVariables, defaultUrl, suggested }: Family = FAMILIES[family];
  const env = variablesOf(family, settings);
  const key = keyOf(family, settings);
  if (!key && suggested)
    return { problem: `The model ${id} needs a key. Set ${keyVariables[0]}. Or run: perdure login ${family}` };
  if (key && /[^\x20-\x7e]/.test(key.value)) {
    return { problem: `${key.name} holds a line break or another character that no key has. Copy the key again.` };
  }
  const headers = headersOf(family, settings);
  if (typeof headers === "string") return { problem: headers };
  const url = firstSet(urlVariables, env);
  const baseUrl = url ? baseUrlOf(family, url.value) : defaultUrl;
  if (baseUrl !== undefined) return { family, modelId, baseUrl, key, headers };
  const wanted = "an http or https address with no password in it, such as http://127.0.0.1:8080/v1";
  return { problem: `The model ${id} needs ${url?.name ?? urlVariables[0]} to be ${wanted}.` };
}
