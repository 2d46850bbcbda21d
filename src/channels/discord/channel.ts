import { createHash } from "node:crypto";
import { DiscordAPIError, HTTPError, RateLimitError, REST, type RESTOptions } from "@discordjs/rest";
import { z } from "zod";
import { oneLine } from "../../base/text.js";
import { pause, scoped } from "../../base/wait.js";
import type { Address } from "../../session/format/schedule.js";
import type { Button, Channel, ChannelOptions, Incoming, Part, Press } from "../channel.js";
import { chatsOn } from "../chats.js";
import { type Failure, failureOfNetwork, failureOfStatus } from "../failure.js";
import { followGateway } from "./gateway.js";
import { DISCORD_MARKUP } from "./markup.js";
import { ButtonInteraction, DiscordMessage, incomingOf, messagesBefore, PAGE, type Reader } from "./messages.js";
import { quotesOf } from "./quotes.js";

/** Discord shows typing for ten seconds. */
const TYPING_MS = 8000;
const BUTTONS_IN_ROW = 5;
const LABEL_LENGTH = 80;
const MOST_PAGES = 10;
const NO_PINGS = { allowed_mentions: { parse: [] } };
const FLAGS = { suppressEmbeds: 1 << 2, ephemeral: 1 << 6 };
const RESPONSE = { message: 4, update: 7 };

type Receive = (incoming: Incoming) => Promise<void>;

function read(reader: Reader, message: DiscordMessage, direct: boolean): Incoming | undefined {
  const incoming = incomingOf(reader, message, direct);
  return incoming && { ...incoming, quotes: (after) => quotesOf(reader, message, direct, after) };
}

function rowsOf(buttons: readonly Button[], disabled?: true): object[] {
  const components = buttons.map(({ label, data }) => ({ type: 2, style: 2, label, custom_id: data, disabled }));
  return Array.from({ length: Math.ceil(buttons.length / BUTTONS_IN_ROW) }, (_, row) => ({
    type: 1,
    components: components.slice(row * BUTTONS_IN_ROW, (row + 1) * BUTTONS_IN_ROW),
  }));
}

export default class DiscordChannel implements Channel {
  readonly markup = DISCORD_MARKUP;
  readonly #token: string;
  readonly #client: REST;
  readonly #options: ChannelOptions;

  constructor(options: ChannelOptions) {
    const { tokens, apiUrl: api, network } = options;
    // The library's types describe its own copy of undici.
    const makeRequest = network.fetch as unknown as RESTOptions["makeRequest"];
    // The outbox does the waiting and retrying, since it survives a restart.
    this.#client = new REST({ api, makeRequest, retries: 0, timeout: 60_000, rejectOnRateLimit: () => true });
    this.#token = tokens[0] ?? "";
    this.#options = options;
  }

  /** The library forgets its token after a 401, and would then fail with an error that hides the cause. */
  get #rest(): REST {
    return this.#client.setToken(this.#token);
  }

  async listen(receive: Receive, signal: AbortSignal): Promise<void> {
    const { network, records, logger } = this.#options;
    const me = z.object({ id: z.string(), username: z.string() }).parse(await this.#rest.get("/users/@me", { signal }));
    const reader: Reader = {
      me: me.id,
      fetch: network.fetch,
      get: (route, query) => scoped(signal, (asking) => this.#rest.get(route, { query, signal: asking })),
      chatTypes: new Map(),
    };
    const handle = async (type: string, data: unknown): Promise<boolean> => {
      if (type === "READY" || type === "RESUMED") logger.info(`Connected to Discord as ${me.username}.`);
      if (type === "READY") {
        await this.#backfill(reader, receive, signal);
        return true;
      }
      const message = type === "MESSAGE_CREATE" ? DiscordMessage.safeParse(data).data : undefined;
      const press = type === "INTERACTION_CREATE" ? ButtonInteraction.safeParse(data).data : undefined;
      const incoming = message ? read(reader, message, !message.guild_id) : press && this.#pressOf(press, signal);
      if (incoming) await receive(incoming);
      return incoming !== undefined;
    };
    await followGateway({ token: this.#token, rest: this.#rest, records, network, handle, signal });
  }

  async send(to: Address, part: Part, key: string, signal: AbortSignal): Promise<void> {
    // For a few minutes Discord posts a nonce only once, which covers a crash just after sending.
    const once = { nonce: createHash("sha256").update(key).digest("hex").slice(0, 25), enforce_nonce: true };
    const content =
      part.kind === "text" ? { content: part.text, components: rowsOf(part.buttons), flags: FLAGS.suppressEmbeds } : {};
    const files = part.kind === "file" ? [{ name: part.name, contentType: part.mediaType, data: part.bytes }] : [];
    await this.#rest.post(`/channels/${to.chat}/messages`, {
      body: { ...content, ...once, ...NO_PINGS },
      files,
      signal,
    });
  }

  async showWork({ address }: Incoming, done: AbortSignal): Promise<void> {
    while (!done.aborted) {
      await scoped(done, (signal) => this.#rest.post(`/channels/${address.chat}/typing`, { signal }));
      await pause(TYPING_MS, done);
    }
  }

  classify(error: unknown): Failure {
    if (error instanceof RateLimitError) {
      return { kind: "transient", reason: "Rate limited.", afterMs: Math.max(error.retryAfter, error.timeToReset) };
    }
    if (error instanceof DiscordAPIError || error instanceof HTTPError) {
      return failureOfStatus(error.status, error.status === 401 ? "DISCORD_BOT_TOKEN was refused." : error.message);
    }
    return failureOfNetwork(error);
  }

  /** A new Discord gateway session replays nothing, so each known chat is asked what came after its last message. */
  async #backfill(reader: Reader, receive: Receive, signal: AbortSignal): Promise<void> {
    for (const { address, direct, seen, refused = "0" } of await chatsOn(this.#options.records, "discord")) {
      const last = seen.at(-1);
      if (last === undefined) continue;
      const handled = BigInt(last) > BigInt(refused) ? BigInt(last) : BigInt(refused);
      for (const message of await this.#messagesAfter(reader, address.chat, handled, signal)) {
        const incoming = read(reader, message, direct);
        if (incoming) await receive(incoming);
      }
    }
  }

  /** Oldest first. It pages back from the newest, since those matter most in a busy channel. */
  async #messagesAfter(reader: Reader, chat: string, last: bigint, signal: AbortSignal): Promise<DiscordMessage[]> {
    const found: DiscordMessage[] = [];
    while (found.length < PAGE * MOST_PAGES) {
      try {
        const page = await messagesBefore(reader, chat, found.at(-1)?.id);
        const newer = page.filter(({ id }) => BigInt(id) > last);
        found.push(...newer);
        if (newer.length < PAGE) break;
      } catch (error) {
        const failure = this.classify(error);
        if (failure.kind === "permanent") break;
        if (failure.afterMs === undefined || signal.aborted) throw error;
        await pause(failure.afterMs, signal);
      }
    }
    return found.reverse();
  }

  #pressOf({ id, token, data, message, member, user }: ButtonInteraction, listening: AbortSignal): Press | undefined {
    const sender = (member?.user ?? user)?.id;
    if (sender === undefined) return undefined;
    const respond = async (text: string, settled: boolean): Promise<void> => {
      const chosen = rowsOf([{ label: oneLine(text, LABEL_LENGTH), data: "done" }], true);
      const body = settled
        ? { type: RESPONSE.update, data: { components: chosen, ...NO_PINGS } }
        : { type: RESPONSE.message, data: { content: text, flags: FLAGS.ephemeral, ...NO_PINGS } };
      const route = `/interactions/${id}/${token}/callback` as const;
      await scoped(listening, (signal) => this.#rest.post(route, { body, auth: false, signal }));
    };
    const address = { channel: "discord", chat: message.channel_id };
    return { kind: "press", address, message: message.id, sender, data: data.custom_id, respond };
  }
}
