// Works out what a long coding session costs with each default model, as docs/cost.md describes.
// Usage: node scripts/session-cost.js [CHECKOUT]. It drives that checkout's built library; the default is this one.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text as readText } from "node:stream/consumers";
import { fileURLToPath, pathToFileURL } from "node:url";
import { calcPrice } from "@pydantic/genai-prices";
import { z } from "zod";
import { eventStream, protocolAt } from "../test/support/provider-wire.js";

const TURNS = 300;
const TURNS_PER_MESSAGE = 10;
const CHARACTERS_PER_TOKEN = 4;
const TOKENS = { instructions: 6000, message: 100, reply: 300, thinking: 200, result: 2000, summary: 3000 };
const MINUTES_PER_TURN = 0.25;
/** The minutes that the person takes before each next message, in rotation. */
const PAUSES = { "with pauses": [2, 12, 3, 25, 1, 8, 4, 90], "without pauses": [1] };
/** The catalogue has prices that start on a date. */
const PRICES_OF = new Date("2026-12-01");

const PROVIDERS = {
  anthropic: ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"],
  openai: ["OPENAI_API_KEY", "OPENAI_BASE_URL"],
  google: ["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"],
  openrouter: ["OPENROUTER_API_KEY", "OPENROUTER_BASE_URL"],
};

const checkout = resolve(process.argv[2] ?? fileURLToPath(new URL("..", import.meta.url)));
const { openRuntime, defineTool } = await import(pathToFileURL(join(checkout, "dist", "index.js")).href);

/** @type {(label: string, tokens: number) => string} */
const filler = (label, tokens) => `${label} `.padEnd(tokens * CHARACTERS_PER_TOKEN, "some words ");

/**
 * How long the provider keeps this request's prompt.
 * @type {(provider: string, model: string, raw: string) => number}
 */
function cacheMinutes(provider, model, raw) {
  if (provider === "openai") return model === "gpt-5.5" ? 24 * 60 : 30;
  if (provider === "google") return 5;
  return raw.includes('"ttl":"1h"') ? 60 : raw.includes('"cache_control"') ? 5 : 0;
}

/**
 * Each prefix of a request that ends with a message. A cache mark changes a message's form, but not its content.
 * @param {Record<string, unknown>} body
 */
function prefixesOf({ tools, system, systemInstruction, messages, input, contents }) {
  const hash = createHash("sha1");
  let characters = 0;
  return [[tools, system, systemInstruction], ...[messages ?? input ?? contents].flat()].map((block) => {
    const text = JSON.stringify(block, (key, value) => {
      if (key === "content" && value?.length === 1 && value[0].type === "text") return value[0].text;
      return key === "cache_control" ? undefined : value;
    });
    characters += text.length;
    return { id: hash.update(text).copy().digest("hex"), tokens: Math.ceil(characters / CHARACTERS_PER_TOKEN) };
  });
}

/** One person's bill: a clock, the provider's cache, and the sum so far. */
class Bill {
  dollars = 0;
  minute = 0;
  /** @type {Map<string, number>} */
  #expiries = new Map();

  /** @type {(provider: string, model: string, prefixes: ReturnType<typeof prefixesOf>, minutes: number, output: number) => void} */
  charge(provider, model, prefixes, minutes, output) {
    const input = prefixes.at(-1)?.tokens ?? 0;
    const read =
      minutes === 0 ? 0 : (prefixes.findLast(({ id }) => (this.#expiries.get(id) ?? -1) > this.minute)?.tokens ?? 0);
    const written = minutes === 0 ? 0 : input - read;
    if (minutes > 0)
      for (const end of [prefixes[0], prefixes.at(-1)]) this.#expiries.set(end?.id ?? "", this.minute + minutes);
    const usage = {
      input_tokens: input,
      output_tokens: output,
      cache_read_tokens: read,
      cache_write_tokens: written,
      cache_write_1h_tokens: minutes === 60 ? written : 0,
    };
    // OpenRouter passes on Anthropic's prices, and the catalogue has the hour's cache only under Anthropic.
    const [providerId, id] = provider === "openrouter" ? model.replace(".", "-").split("/") : [provider, model];
    const price = calcPrice(usage, id ?? "", { providerId, timestamp: PRICES_OF });
    if (!price) throw new Error(`The catalogue has no price for ${model}.`);
    this.dollars += price.total_price;
    this.minute += MINUTES_PER_TURN;
  }
}

/** @type {(provider: string, variables: string[]) => Promise<object>} */
async function measure(provider, [keyVariable = "", urlVariable = ""]) {
  const bills = Object.entries(PAUSES).map(([name, pauses]) => ({ name, pauses, bill: new Bill() }));
  const seen = { model: "", turns: 0, summaries: 0, largest: 0 };
  const server = createServer(async (request, response) => {
    const raw = await readText(request);
    const body = JSON.parse(raw);
    seen.model = body.model ?? /models\/([^:]+)/.exec(request.url ?? "")?.[1];
    const isSummary = !body.tools;
    const label = isSummary ? `summary${++seen.summaries}` : `turn${++seen.turns}`;
    const prefixes = prefixesOf(body);
    const written = isSummary ? TOKENS.summary : TOKENS.reply;
    const usage = { input: prefixes.at(-1)?.tokens ?? 0, output: written + TOKENS.thinking };
    seen.largest = Math.max(seen.largest, usage.input);
    const minutes = cacheMinutes(provider, seen.model, raw);
    for (const { bill } of bills) bill.charge(provider, seen.model, prefixes, minutes, usage.output);
    const text = filler(label, written);
    const isAnswer = isSummary || seen.turns % TURNS_PER_MESSAGE === 0;
    const reply = isAnswer ? { text, usage } : { call: { id: label, name: "work", args: { text } }, usage };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(eventStream(protocolAt(request.url ?? "") ?? "chat", reply));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const home = mkdtempSync(join(tmpdir(), "perdure-cost-"));
  // The user's own keys and settings must play no part.
  const { PATH, PERDURE_COMPACT_AT, PERDURE_PROMPT_CACHE } = process.env;
  const own = { [keyVariable]: "stand-in", [urlVariable]: `http://127.0.0.1:${port}` };
  process.env = JSON.parse(
    JSON.stringify({ PATH, PERDURE_COMPACT_AT, PERDURE_PROMPT_CACHE, PERDURE_HOME: home, ...own }),
  );
  const work = defineTool({
    name: "work",
    description: "Stands for reading, editing and running tests.",
    input: z.object({ text: z.string() }),
    afterCrash: "rerun",
    run: () => filler(`result${seen.turns}`, TOKENS.result),
  });
  const runtime = await openRuntime({ tools: [work], instructions: filler("Work.", TOKENS.instructions) });
  try {
    for (let message = 0; message < TURNS / TURNS_PER_MESSAGE; message++) {
      await runtime.session("cost").ask(filler(`message${message}`, TOKENS.message));
      for (const { bill, pauses } of bills) bill.minute += pauses[message % pauses.length] ?? 0;
    }
  } finally {
    await runtime.close();
    server.close().closeAllConnections();
    rmSync(home, { recursive: true });
  }
  if (seen.turns !== TURNS) throw new Error(`${provider} was asked for ${seen.turns} turns.`);
  return { ...seen, ...Object.fromEntries(bills.map(({ name, bill }) => [name, Number(bill.dollars.toFixed(2))])) };
}

const rows = [];
for (const [provider, variables] of Object.entries(PROVIDERS)) rows.push(await measure(provider, variables));
console.table(rows);
