import { z } from "zod";
import type { ProviderView } from "../api/views.js";
import { outgoing } from "../base/network/outgoing.js";
import type { Settings } from "../config/settings.js";
import { type Endpoint, endpointOf, FAMILY_NAMES, type FamilyName, isSetUp } from "./families.js";

/** A person is waiting for the list. */
const ANSWER_MS = 4000;
const MOST_MODELS = 1000;
/** OpenAI and Google list these beside the models that can hold a conversation. */
const NOT_FOR_CHAT = /embed|whisper|tts|dall-e|moderation|transcribe|realtime|audio|image|sora|babbage|davinci/;

const Listing = z.union([
  z.object({ data: z.array(z.object({ id: z.string() })) }).transform(({ data }) => data.map(({ id }) => id)),
  z
    .object({
      models: z.array(z.object({ name: z.string(), supportedGenerationMethods: z.array(z.string()).optional() })),
    })
    .transform(({ models }) =>
      models
        .filter((model) => model.supportedGenerationMethods?.includes("generateContent") ?? true)
        .map(({ name }) => name.replace(/^models\//, "")),
    ),
]);

function requestFor({ family, baseUrl, key, headers }: Endpoint): [URL, Record<string, string>] {
  const url = new URL(baseUrl);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/models`;
  if (family === "anthropic") url.searchParams.set("limit", String(MOST_MODELS));
  if (family === "google") url.searchParams.set("pageSize", String(MOST_MODELS));
  const own =
    key?.name === "ANTHROPIC_AUTH_TOKEN"
      ? undefined
      : ({ anthropic: "x-api-key", google: "x-goog-api-key" } as Partial<Record<FamilyName, string>>)[family];
  const credential: Record<string, string> | undefined =
    key && (own ? { [own]: key.value } : { authorization: `Bearer ${key.value}` });
  return [url, { ...(family === "anthropic" && { "anthropic-version": "2023-06-01" }), ...credential, ...headers }];
}

/** A problem quotes nothing that the server sent, since other owners read it too. */
async function ask(name: FamilyName, settings: Settings): Promise<ProviderView> {
  const failed = (problem: string): ProviderView => ({ name, models: [], problem });
  const endpoint = endpointOf(`${name}/MODEL`, settings);
  if ("problem" in endpoint) return failed(endpoint.problem);
  const [url, headers] = requestFor(endpoint);
  const response = await outgoing(settings)
    .fetch(url.href, { headers, redirect: "error", signal: AbortSignal.timeout(ANSWER_MS) })
    .catch(() => undefined);
  if (!response) return failed(`${name} did not answer.`);
  const ids = Listing.safeParse(await response.json().catch(() => undefined)).data;
  if (response.status === 401 || response.status === 403)
    return failed(`${name} refused the key (${response.status}).`);
  if (!response.ok || !ids) return failed(`${name} gave no list of models (${response.status}).`);
  const usable = name === "openai" || name === "google" ? ids.filter((id) => !NOT_FOR_CHAT.test(id)) : ids;
  return { name, models: usable.slice(0, MOST_MODELS).map((id) => `${name}/${id}`), problem: null };
}

/** Asks each provider that is set up which models it has. */
export function reachableModels(settings: Settings): Promise<ProviderView[]> {
  return Promise.all(FAMILY_NAMES.filter((name) => isSetUp(name, settings)).map((name) => ask(name, settings)));
}
