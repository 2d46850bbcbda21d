import { Api, type ApiClientOptions, GrammyError, HttpError, InputFile } from "grammy";
import type { CallbackQuery, Update } from "grammy/types";
import { pause, scoped } from "../../base/wait.js";
import type { Address } from "../../session/format/schedule.js";
import type { Channel, ChannelOptions, FilePart, Incoming, Logger, Part, Press } from "../channel.js";
import { type Failure, failureOfNetwork, failureOfStatus } from "../failure.js";
import { burstsOf, mayContinue } from "./bursts.js";
import { TELEGRAM_MARKUP } from "./markup.js";
import { addressOf, incomingOf } from "./messages.js";

const POLL_SECONDS = 30;
const BATCH = 100;
/** Nothing marks the end of an album, so it ends when this long brings no more of it. */
const BURST_MS = 700;
const MOST_BURST_WAITS = 10;
/** Telegram shows an action for five seconds. */
const TYPING_MS = 4000;
const PHOTO_TYPES: ReadonlySet<string> = new Set(["image/jpeg", "image/png"]);

type GrammySignal = Parameters<Api["getMe"]>[0];

/** grammY's types name a polyfill's signal, and it takes the built-in one. */
function forGrammy(signal: AbortSignal): GrammySignal {
  return signal as unknown as GrammySignal;
}

/** grammY calls its `fetch` as node-fetch: with that polyfill's signal, an agent, and a Node stream for an upload. */
function grammyFetch(send: typeof fetch): NonNullable<ApiClientOptions["fetch"]> {
  const adapted = (url: string, { method, headers, body, signal }: RequestInit): Promise<Response> => {
    const stop = new AbortController();
    if (signal?.aborted) stop.abort();
    signal?.addEventListener("abort", () => stop.abort());
    return send(url, { method, headers, body, duplex: "half", signal: stop.signal });
  };
  return adapted as unknown as NonNullable<ApiClientOptions["fetch"]>;
}

function threadOf({ thread }: Address): { message_thread_id?: number } {
  return thread === undefined ? {} : { message_thread_id: Number(thread) };
}

export default class TelegramChannel implements Channel {
  readonly markup = TELEGRAM_MARKUP;
  readonly #api: Api;
  readonly #fetch: typeof fetch;
  readonly #fileRoot: string;
  readonly #logger: Logger;

  constructor({ tokens: [token = ""], apiUrl: apiRoot, network, logger }: ChannelOptions) {
    this.#fetch = network.fetch;
    this.#api = new Api(token, { apiRoot, fetch: grammyFetch(network.fetch), timeoutSeconds: POLL_SECONDS * 3 });
    this.#fileRoot = `${apiRoot}/file/bot${token}`;
    this.#logger = logger;
  }

  async listen(receive: (incoming: Incoming) => Promise<void>, signal: AbortSignal): Promise<void> {
    const me = await this.#api.getMe(forGrammy(signal));
    this.#logger.info(`Connected to Telegram as @${me.username}.`);
    // Asking for a later offset is the acknowledgement. Until then Telegram keeps an update, for up to a day.
    let offset: number | undefined;
    while (!signal.aborted) {
      const updates = await this.#poll(offset, signal);
      const bursts = burstsOf(updates.flatMap(({ message }) => message ?? []));
      const events = updates.flatMap(({ message, callback_query: query }) => {
        const burst = bursts.find(([first]) => first === message);
        if (burst) return incomingOf(burst, me, (id, abort) => this.#download(id, abort)) ?? [];
        return (query && this.#pressOf(query, signal)) ?? [];
      });
      await Promise.all(events.map(receive));
      const last = updates.at(-1);
      offset = last && last.update_id + 1;
    }
  }

  async send(to: Address, part: Part, key: string, signal: AbortSignal): Promise<void> {
    try {
      if (part.kind === "file") return await this.#sendFile(to, part, signal);
      const inline_keyboard = part.buttons.map(({ label, data }) => [{ text: label, callback_data: data }]);
      const options = {
        ...threadOf(to),
        ...(inline_keyboard.length > 0 && { reply_markup: { inline_keyboard } }),
        parse_mode: "HTML",
        link_preview_options: { is_disabled: true },
      } as const;
      await this.#api.sendMessage(to.chat, part.text, options, forGrammy(signal));
    } catch (error) {
      // A group that became a supergroup has a new id.
      const moved = error instanceof GrammyError ? error.parameters.migrate_to_chat_id : undefined;
      if (moved === undefined || String(moved) === to.chat) throw error;
      await this.send({ ...to, chat: String(moved) }, part, key, signal);
    }
  }

  async showWork({ address }: Incoming, done: AbortSignal): Promise<void> {
    while (!done.aborted) {
      await this.#api.sendChatAction(address.chat, "typing", threadOf(address), forGrammy(done));
      await pause(TYPING_MS, done);
    }
  }

  classify(error: unknown): Failure {
    if (!(error instanceof GrammyError)) {
      return failureOfNetwork(error instanceof HttpError ? error.error : error);
    }
    const { error_code: status, description, parameters } = error;
    if (parameters.retry_after)
      return { kind: "transient", reason: description, afterMs: parameters.retry_after * 1000 };
    // A malformed token is a 404.
    if (status === 401 || status === 404) return { kind: "transient", reason: "TELEGRAM_BOT_TOKEN was refused." };
    return failureOfStatus(status, description);
  }

  /** Asks again from the same offset while an album or forwards are arriving, so nothing is acknowledged meanwhile. */
  async #poll(offset: number | undefined, signal: AbortSignal): Promise<Update[]> {
    const query = {
      offset,
      limit: BATCH,
      timeout: POLL_SECONDS,
      allowed_updates: ["message", "callback_query"],
    } as const;
    for (let waits = 0, known = 0; ; waits++) {
      const updates = await scoped(signal, (polling) => this.#api.getUpdates(query, forGrammy(polling)));
      if (updates.length === BATCH) {
        // An album that the batch's end may have cut waits for the next one.
        const album = updates.at(-1)?.message?.media_group_id;
        const start = album === undefined ? 0 : updates.findIndex(({ message }) => message?.media_group_id === album);
        return start > 0 ? updates.slice(0, start) : updates;
      }
      const parts = updates.filter(({ message }) => mayContinue(message)).length;
      if (parts === known || waits === MOST_BURST_WAITS) return updates;
      known = parts;
      await pause(BURST_MS, signal);
    }
  }

  async #sendFile(to: Address, { name, mediaType, bytes }: FilePart, signal: AbortSignal): Promise<void> {
    // grammY refuses a line break in a name, and writes the name into a header unquoted.
    const file = (): InputFile => new InputFile(bytes, name.replace(/[\p{Cc}";\\]/gu, "_"));
    if (PHOTO_TYPES.has(mediaType)) {
      try {
        return void (await this.#api.sendPhoto(to.chat, file(), threadOf(to), forGrammy(signal)));
      } catch (error) {
        // One that is too large or too narrow for a photo still goes as a document.
        if (this.classify(error).kind === "transient") throw error;
      }
    }
    await this.#api.sendDocument(to.chat, file(), threadOf(to), forGrammy(signal));
  }

  async #download(fileId: string, signal: AbortSignal): Promise<Response> {
    const { file_path: path } = await this.#api.getFile(fileId, forGrammy(signal));
    return this.#fetch(`${this.#fileRoot}/${path}`, { signal });
  }

  #pressOf({ id, from, message, data }: CallbackQuery, listening: AbortSignal): Press | undefined {
    if (!message || data === undefined) return undefined;
    const respond = (text: string, settled: boolean): Promise<void> =>
      scoped(listening, async (signal) => {
        const answered = this.#api.answerCallbackQuery(id, { text }, forGrammy(signal));
        const cleared =
          settled && this.#api.editMessageReplyMarkup(message.chat.id, message.message_id, {}, forGrammy(signal));
        await Promise.all([answered, cleared]);
      });
    const where = { address: addressOf(message), message: String(message.message_id) };
    return { kind: "press", ...where, sender: String(from.id), data, respond };
  }
}
