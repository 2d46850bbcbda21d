import type { LanguageModelV3 } from "@ai-sdk/provider";
import type { SdkModel } from "../api/sdk-model.js";
import { outgoing } from "../base/network/outgoing.js";
import type { Settings } from "../config/settings.js";
import { type CatalogueEntry, lookUp, type Price, priceFrom } from "./catalogue.js";
import type { Dialect } from "./dialect.js";
import { type Endpoint, FAMILIES, type FamilyName } from "./families.js";
import type { Model } from "./model.js";
import { fromV4 } from "./sdk-model.js";
import { windowAsker } from "./server-window.js";
import { streamingModel } from "./streaming-model.js";
import { watchingBytes } from "./transport.js";
import { ModelWindow } from "./window.js";

/** The AI SDK's own names for the providers whose rules we know. */
const SDK_PROVIDERS = new Map<string, FamilyName>([
  ["anthropic.messages", "anthropic"],
  ["openai.responses", "openai"],
  ["google.generative-ai", "google"],
]);

const UNKNOWN = { window: 128_000, maxOutput: 8192 };

/** Every request pays for the whole context, so a large window is worth filling only when someone asks for that. */
const COMPACT_AT = 100_000;
/** The size of a request is an estimate until the provider has counted it. */
const PRICE_STEP_MARGIN = 0.9;

function costsOf(
  id: string,
  listing: CatalogueEntry,
  settings: Settings,
  hasOwnWindow: boolean,
): { price: Price | undefined; compactAt: number | undefined } {
  const prices = settings.prices[id];
  const thrifty = Math.min(COMPACT_AT, (listing.priceStep ?? Number.POSITIVE_INFINITY) * PRICE_STEP_MARGIN);
  return {
    price: prices ? priceFrom(prices) : listing.price,
    compactAt: settings.compactAt ?? (hasOwnWindow ? undefined : thrifty),
  };
}

function positive(value: unknown): number | undefined {
  return typeof value === "number" && Number.isSafeInteger(value) && value > 0 ? value : undefined;
}

function listingOf(
  { family, modelId, baseUrl }: Endpoint,
  settings: Settings,
): CatalogueEntry | Promise<CatalogueEntry> {
  if (family === "ollama") return { window: positive(Number(settings.env.OLLAMA_CONTEXT_LENGTH)), price: () => 0 };
  if (family !== "compatible") return lookUp(modelId, { providerId: family });
  // Every hosted service in the catalogue is https, so a local server never pays for loading it.
  return baseUrl.startsWith("https:") ? lookUp(modelId, { providerApiUrl: baseUrl }) : {};
}

export async function loadBuiltIn(id: string, endpoint: Endpoint, settings: Settings): Promise<Model> {
  const family = FAMILIES[endpoint.family];
  const network = outgoing(settings);
  const { clientOf, dialectOf } = await import("./providers/index.js");
  const [model, listing] = await Promise.all([
    clientOf(endpoint, watchingBytes(network)),
    listingOf(endpoint, settings),
  ]);
  const { contextWindow } = settings;
  const isUnlisted = endpoint.family === "ollama" || (endpoint.family === "compatible" && listing.window === undefined);
  return streamingModel({
    id,
    model,
    dialect: dialectOf(endpoint.family, endpoint.modelId, settings.reasoning),
    window: new ModelWindow({
      assumed: contextWindow ?? listing.window ?? family.window,
      mostOutput: family.maxOutput,
      ask:
        isUnlisted && contextWindow === undefined ? windowAsker(endpoint, network.fetch, settings.stallMs) : undefined,
    }),
    ...costsOf(id, listing, settings, contextWindow !== undefined),
    reportsCost: endpoint.family === "openrouter",
    origin: {
      id,
      server: new URL(endpoint.baseUrl).origin,
      keyName: endpoint.key?.name ?? family.keyVariables[0],
      key: endpoint.key?.value,
    },
    settings,
  });
}

async function customDialect(model: LanguageModelV3, { reasoning }: Settings): Promise<Dialect> {
  const family = SDK_PROVIDERS.get(model.provider);
  if (family) return (await import("./providers/index.js")).dialectOf(family, model.modelId, reasoning);
  if (!model.provider.endsWith(".chat")) return { shape: (call) => call };
  const { liftResultMedia } = await import("./providers/chat.js");
  return { schemas: {}, thinkTags: true, shape: (call) => ({ ...call, prompt: liftResultMedia(call.prompt) }) };
}

export async function loadCustom(id: string, given: SdkModel, settings: Settings): Promise<Model> {
  const model = given.specificationVersion === "v4" ? fromV4(given) : given;
  const family = SDK_PROVIDERS.get(model.provider);
  const listing = family ? await lookUp(model.modelId, { providerId: family }) : {};
  const fallback = family ? FAMILIES[family] : UNKNOWN;
  const own = settings.contextWindow ?? ("contextWindow" in model ? positive(model.contextWindow) : undefined);
  return streamingModel({
    id,
    model,
    dialect: await customDialect(model, settings),
    window: new ModelWindow({ assumed: own ?? listing.window ?? fallback.window, mostOutput: fallback.maxOutput }),
    ...costsOf(id, listing, settings, own !== undefined),
    origin: { id },
    settings,
  });
}
