import { createHash } from "node:crypto";
import { DiscordAPIError, HTTPError, RateLimitError, REST, type RESTOptions } from "@discordjs/rest";
import { z } from "zod";
import type { ChannelRecords } from "../../api/local-admin.js";
import type { Outgoing } from "../../base/network/outgoing.js";
import { oneLine } from "../../base/text.js";
import { pause, scoped } from "../../base/wait.js";
import type { Address } from "../../session/format/schedule.js";
import type { Button, Channel, ChannelOptions, Incoming, Logger, Part, Press } from "../channel.js";
import { chatsOn } from "../chats.js";
import { type Failure, failureOfNetwork, failureOfStatus } from "../failure.js";
import { followGateway } from "./gateway.js";
import { DISCORD_MARKUP } from "./markup.js";
import { ButtonInteraction, DiscordMessage, incomingOf, type Reader } from "./messages.js";
import { quotesOf } from "./quotes.js";

/** Discord shows typing for ten seconds. */
const TYPING_MS = 8000;
const BUTTONS_IN_ROW = 5;
const LABEL_LENGTH = 80;
const PAGE = 100;
const MOST_PAGES = 10;
const NO_PINGS = { allowed_mentions: { parse: [] } };
const FLAGS = { suppressEmbeds: 1 << 2, ephemeral: 1 << 6 };
const RESPONSE = { message: 4, update: 7 };

type Receive = (incoming: Incoming) => Promise<void>;

function read(reader: Reader, message: DiscordMessage, direct: boolean): Incoming | undefined {
  const incoming = incomingOf(reader, message, direct);
  return incoming && { ...incoming, quotes: (after) => quotesOf(reader, message, direct, after) };
}

function rowsOf(buttons: readonly Button[]): object[] {
  const components = buttons.map(({ label, data }) => ({ type: 2, style: 2, label, custom_id: data }));
  return Array.from({ length: Math.ceil(buttons.length / BUTTONS_IN_ROW) }, (_, row) => ({
    type: 1,
    components: components.slice(row * BUTTONS_IN_ROW, (row + 1) * BUTTONS_IN_ROW),
  }));
}

export default class DiscordChannel implements Channel {
  readonly markup = DISCORD_MARKUP;
  readonly #token: string;
  readonly #client: REST;
  readonly #network: Outgoing;
  readonly #records: ChannelRecords;
  readonly #logger: Logger;

  constructor({ tokens: [token = ""], apiUrl: api, records, network, logger }: ChannelOptions) {
    // The library's types describe its own copy of undici.
    const makeRequest = network.fetch as unknown as RESTOptions["makeRequest"];
    // The outbox does the waiting and retrying, since it survives a restart.
    this.#client = new REST({ api, makeRequest, retries: 0, timeout: 60_000, rejectOnRateLimit: () => true });
    this.#token = token;
    this.#records = records;
    this.#logger = logger;
    this.#network = network;
  }

  /** The library forgets its token after a 401, and would then fail with an error that hides the cause. */
  get #rest(): REST {
    return this.#client.setToken(this.#token);
  }

  async listen(receive: Receive, signal: AbortSignal): Promise<void> {
    const me = z.object({ id: z.string(), username: z.string() }).parse(await this.#rest.get("/users/@me", { signal }));
    const reader: Reader = {
      me: me.id,
      fetch: this.#network.fetch,
      get: (route, query) => scoped(signal, (asking) => this.#rest.get(route, { query, signal: asking })),
      chatTypes: new Map(),
    };
    const handle = async (type: string, data: unknown): Promise<boolean> => {
      if (type === "READY" || type === "RESUMED") this.#logger.info(`Connected to Discord as ${me.username}.`);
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
    await followGateway({
      token: this.#token,
      rest: this.#rest,
      records: this.#records,
      network: this.#network,
      handle,
      signal,
    });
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
    for (const { address, direct, seen, refused = "0" } of await chatsOn(this.#records, "discord")) {
      const last = seen.at(-1);
      if (last === undefined) continue;
      const handled = BigInt(last) > BigInt(refused) ? BigInt(last) : BigInt(refused);
      for (const message of await this.#messagesAfter(address.chat, handled, signal)) {
        const incoming = read(reader, message, direct);
        if (incoming) await receive(incoming);
      }
    }
  }

  /** Oldest first. It pages back from the newest, since those matter most in a busy channel. */
  async #messagesAfter(chat: string, last: bigint, listening: AbortSignal): Promise<DiscordMessage[]> {
    const found: DiscordMessage[] = [];
    while (found.length < PAGE * MOST_PAGES) {
      const before = found.at(-1)?.id;
      const query = new URLSearchParams({ limit: String(PAGE), ...(before && { before }) });
      try {
        const page = await scoped(listening, (signal) =>
          this.#rest.get(`/channels/${chat}/messages`, { query, signal }),
        );
        const newer = z
          .array(DiscordMessage)
          .parse(page)
          .filter(({ id }) => BigInt(id) > last);
        found.push(...newer);
        if (newer.length < PAGE) break;
      } catch (error) {
        const failure = this.classify(error);
        if (failure.kind === "permanent") break;
        if (failure.afterMs === undefined || listening.aborted) throw error;
        await pause(failure.afterMs, listening);
      }
    }
    return found.reverse();
  }

  #pressOf({ id, token, data, message, member, user }: ButtonInteraction, listening: AbortSignal): Press | undefined {
    const sender = (member?.user ?? user)?.id;
    if (sender === undefined) return undefined;
    const respond = async (text: string, settled: boolean): Promise<void> => {
      const chosen = [
        {
          type: 1,
          components: [{ type: 2, style: 2, label: oneLine(text, LABEL_LENGTH), custom_id: "done", disabled: true }],
        },
      ];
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
