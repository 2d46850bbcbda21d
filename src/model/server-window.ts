import { z } from "zod";
import type { Endpoint } from "./families.js";
import type { Fetch } from "./transport.js";

// A local server's window is whatever it was started with, so only the server knows it.

/** `unready`: it is down, or still loading, or lacks the model. `silent`: it is up, and has no way to say. */
export type WindowAnswer = { window: number; howToRaise: string } | "unready" | "silent";
/** With `mayLoad`, a server that loads models on demand loads this one, as the first request would make it do. */
export type AskWindow = (mayLoad: boolean, signal: AbortSignal) => Promise<WindowAnswer>;

/** Gives undefined where the server has no such route, and throws where it can't answer now. */
type Get = <T>(path: string, schema: z.ZodType<T>, body?: object) => Promise<T | undefined>;
type Asker = (get: Get, model: string, mayLoad: boolean) => Promise<WindowAnswer | undefined>;

const QUICK_MS = 5000;
const OLLAMA_DEFAULT = 4096;
const Tokens = z.int().positive();
const MaybeTokens = Tokens.optional().catch(undefined);

const Running = z.object({ models: z.array(z.object({ name: z.string(), context_length: MaybeTokens })) });
const Shown = z.object({ model_info: z.record(z.string(), z.unknown()) });

const ollama: Asker = async (get, model, mayLoad) => {
  const howToRaise = "Start Ollama with OLLAMA_CONTEXT_LENGTH=64000, or raise the context length in its app.";
  const names = [model, `${model}:latest`].map((name) => name.toLowerCase());
  const find = (running?: z.infer<typeof Running>): z.infer<typeof Running>["models"][number] | undefined =>
    running?.models.find(({ name }) => names.includes(name.toLowerCase()));
  if (/[:-]cloud$/.test(model)) {
    const facts = Object.entries((await get("/api/show", Shown, { model }))?.model_info ?? {});
    const window = MaybeTokens.parse(facts.find(([name]) => name.endsWith(".context_length"))?.[1]);
    return window ? { window, howToRaise } : undefined;
  }
  const running = await get("/api/ps", Running);
  if (!running) return undefined;
  let loaded = find(running);
  if (!loaded) {
    if (!mayLoad || !(await get("/api/generate", z.object({}), { model, stream: false }))) return "unready";
    loaded = find(await get("/api/ps", Running));
  }
  return { window: loaded?.context_length ?? OLLAMA_DEFAULT, howToRaise };
};

const Props = z.object({ default_generation_settings: z.object({ n_ctx: Tokens }) });

const llamaCpp: Asker = async (get, model) => {
  // A server of several models needs the name, and a server of one ignores it.
  const window = (await get(`/props?model=${encodeURIComponent(model)}`, Props))?.default_generation_settings.n_ctx;
  return window ? { window, howToRaise: "Start llama-server with --ctx-size 64000." } : undefined;
};

const Instance = z.object({ id: z.string(), config: z.object({ context_length: MaybeTokens }) });
const Library = z.object({ models: z.array(z.object({ key: z.string(), loaded_instances: z.array(Instance) })) });

const lmStudio: Asker = async (get, model, mayLoad) => {
  const find = (library?: z.infer<typeof Library>): z.infer<typeof Instance> | undefined =>
    library?.models.flatMap((each) => each.loaded_instances).find(({ id }) => id === model) ??
    library?.models.find(({ key }) => key === model)?.loaded_instances[0];
  const library = await get("/api/v1/models", Library);
  if (!library) return undefined;
  let loaded = find(library);
  if (!loaded) {
    // Unlike its own route for loading, a request follows the user's rules for unloading other models.
    const request = { model, messages: [{ role: "user", content: "." }], max_tokens: 1 };
    if (!mayLoad || !(await get("/v1/chat/completions", z.object({}), request))) return "unready";
    loaded = find(await get("/api/v1/models", Library));
  }
  const window = loaded?.config.context_length;
  return window ? { window, howToRaise: "Load the model in LM Studio with a context length of 64000." } : undefined;
};

const Listed = z.object({ id: z.string(), max_model_len: MaybeTokens, context_length: MaybeTokens });

/** vLLM, SGLang and several hosted services say it in their list of models. */
const listing: Asker = async (get, model) => {
  const listed = (await get("/v1/models", z.object({ data: z.array(Listed) })))?.data.find(({ id }) => id === model);
  const window = listed?.max_model_len ?? listed?.context_length;
  return window
    ? { window, howToRaise: "Start the server with a larger one: for vLLM, --max-model-len 64000." }
    : undefined;
};

export function windowAsker(
  { family, modelId, baseUrl, key, headers }: Endpoint,
  send: Fetch,
  loadMs: number,
): AskWindow {
  const { origin, pathname } = new URL(baseUrl);
  const root = origin + pathname.replace(/\/v1$/, "");
  const authorization = key && { authorization: `Bearer ${key.value}` };
  // LM Studio answers 200 to any path, so each answer is known by its shape.
  let askers = family === "ollama" ? [ollama] : [listing, llamaCpp, lmStudio, ollama];

  return async (mayLoad, signal) => {
    const get: Get = async (path, schema, body) => {
      const response = await send(root + path, {
        ...(body && { method: "POST", body: JSON.stringify(body) }),
        headers: { "content-type": "application/json", ...authorization, ...headers },
        signal: AbortSignal.any([signal, AbortSignal.timeout(body ? loadMs : QUICK_MS)]),
      });
      const value: unknown = await response.json().catch(() => undefined);
      if (response.status >= 502 && response.status <= 504) throw new Error(`${path} answered ${response.status}`);
      return response.ok ? schema.safeParse(value).data : undefined;
    };
    try {
      for (const ask of askers) {
        const answer = await ask(get, modelId, mayLoad);
        if (answer === undefined) continue;
        askers = [ask, ...askers.filter((other) => other !== ask)];
        return answer;
      }
      return "silent";
    } catch {
      // The request that follows meets the same fault, and reports it.
      return "unready";
    }
  };
}
