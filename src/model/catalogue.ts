import type { Prices } from "../config/settings.js";
import type { Usage } from "../session/format/content.js";

/** `longCache` is whether the request asked for its prompt to be kept for an hour. */
export type Price = (tokens: Omit<Usage, "cost">, longCache: boolean) => number;

export interface CatalogueEntry {
  window?: number;
  price?: Price;
  /** The size of prompt past which every token costs more. */
  priceStep?: number;
}

export function priceFrom(prices: Prices): Price {
  return ({ input, output, cacheRead, cacheWrite }) => {
    const cached = cacheRead * (prices.cacheRead ?? prices.input) + cacheWrite * (prices.cacheWrite ?? prices.input);
    return ((input - cacheRead - cacheWrite) * prices.input + cached + output * prices.output) / 1e6;
  };
}

/** OpenAI's large windows include this much that only the reply may use. */
const OPENAI_REPLY_SHARE = 128_000;

/** What the bundled catalogue knows of a model. It is a megabyte of source, so it loads here and no earlier. */
export async function lookUp(
  modelId: string,
  where: { providerId: string } | { providerApiUrl: string },
): Promise<CatalogueEntry> {
  const { calcPrice, findProvider } = await import("@pydantic/genai-prices");
  // Without a provider the catalogue guesses one from the model's name, and with it someone else's prices.
  const provider = findProvider(where);
  if (!provider) return {};
  const options = { providerId: provider.id };
  const listed = calcPrice({ input_tokens: 0, output_tokens: 0 }, modelId, options);
  if (!listed) return {};
  const window = listed.model.context_window;
  const inputPrice = listed.model_price.input_mtok;
  const reserved = provider.id === "openai" && window !== undefined && window >= 400_000;
  return {
    window: reserved ? window - OPENAI_REPLY_SHARE : window,
    priceStep: typeof inputPrice === "object" ? inputPrice.tiers[0]?.start : undefined,
    price({ input, output, cacheRead, cacheWrite }, longCache): number {
      const usage = {
        input_tokens: input,
        output_tokens: output,
        cache_read_tokens: cacheRead,
        cache_write_tokens: cacheWrite,
        cache_write_1h_tokens: longCache ? cacheWrite : 0,
      };
      return calcPrice(usage, modelId, options)?.total_price ?? 0;
    },
  };
}
