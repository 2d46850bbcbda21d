import type { Usage } from "../session/format/content.js";

export type Price = (tokens: Omit<Usage, "cost">) => number;

export interface CatalogueEntry {
  window?: number;
  price?: Price;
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
  const listed = calcPrice({ input_tokens: 0, output_tokens: 0 }, modelId, options)?.model;
  if (!listed) return {};
  const window = listed.context_window;
  const reserved = provider.id === "openai" && window !== undefined && window >= 400_000;
  return {
    window: reserved ? window - OPENAI_REPLY_SHARE : window,
    price({ input, output, cacheRead, cacheWrite }): number {
      const usage = {
        input_tokens: input,
        output_tokens: output,
        cache_read_tokens: cacheRead,
        cache_write_tokens: cacheWrite,
      };
      return calcPrice(usage, modelId, options)?.total_price ?? 0;
    },
  };
}
