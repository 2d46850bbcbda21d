import { SocketModeClient } from "@slack/socket-mode";
import {
  type KnownBlock,
  LogLevel,
  WebAPIHTTPError,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebClient,
  type WebClientOptions,
} from "@slack/web-api";
import { messageOf } from "../../base/errors.js";
import type { Outgoing } from "../../base/network/outgoing.js";
import { aborted } from "../../base/wait.js";
import type { Address } from "../../session/format/schedule.js";
import type {
  Channel,
  ChannelOptions,
  Incoming,
  IncomingFile,
  IncomingMessage,
  Logger,
  Part,
  Press,
} from "../channel.js";
import { type Failure, failureOfNetwork, failureOfStatus } from "../failure.js";
import { addressOf, ButtonAction, MessageEvent, type SlackFile, type SlackMessage } from "./events.js";
import { plainText, SLACK_MARKUP } from "./markup.js";
import { nameOf, quotesOf, type Reader } from "./quotes.js";

const BAD_TOKEN = /^(invalid_auth|not_authed|token_revoked|token_expired|account_inactive|not_allowed_token_type)$/;
const TRANSIENT = /^(internal_error|fatal_error|service_unavailable|request_timeout|rate_?limited|team_added_to_org)$/;
const REACTION = "eyes";

interface Envelope {
  body: unknown;
  ack(): Promise<void>;
}

/** Slack's library logs to stdout by default. Its failures also reach us as errors, so its log is for debugging. */
function libraryLogger(logger: Logger): NonNullable<WebClientOptions["logger"]> {
  const ignore = (): void => {};
  const note = (...words: unknown[]): void => logger.debug(words.join(" "));
  const levels = { debug: ignore, info: ignore, warn: note, error: note };
  return { ...levels, setLevel: ignore, setName: ignore, getLevel: () => LogLevel.WARN };
}

function section(text: string): KnownBlock {
  return { type: "section", text: { type: "mrkdwn", text, verbatim: true } };
}

export default class SlackChannel implements Channel {
  readonly markup = SLACK_MARKUP;
  readonly #tokens: { bot: string; app: string };
  readonly #options: WebClientOptions;
  readonly #network: Outgoing;
  readonly #web: WebClient;
  readonly #logger: Logger;

  constructor({ tokens: [bot = "", app = ""], apiUrl, network, logger }: ChannelOptions) {
    this.#tokens = { bot, app };
    this.#logger = logger;
    this.#network = network;
    // The outbox does the waiting and retrying, since it survives a restart.
    const noRetries = { retryConfig: { retries: 0 }, rejectRateLimitedCalls: true };
    this.#options = {
      slackApiUrl: apiUrl,
      fetch: network.fetch,
      timeout: 60_000,
      logger: libraryLogger(logger),
      ...noRetries,
    };
    this.#web = new WebClient(bot, this.#options);
  }

  async listen(receive: (incoming: Incoming) => Promise<void>, signal: AbortSignal): Promise<void> {
    const self = await Promise.race([this.#web.auth.test(), aborted(signal)]);
    if (!self) return;
    const dispatcher = await this.#network.socketDispatcher();
    // The library's own reconnection fails as an unhandled rejection when the network is away.
    const { logger, ...clientOptions } = this.#options;
    const socket = new SocketModeClient({
      appToken: this.#tokens.app,
      autoReconnectEnabled: false,
      logger,
      clientOptions,
      dispatcher,
    });
    socket.on("slack_event", ({ body, ack }: Envelope) => {
      const message = MessageEvent.safeParse(body).data?.event;
      const action = ButtonAction.safeParse(body).data;
      const incoming = message ? this.#messageOf(message, self.user_id ?? "") : action && this.#pressOf(action);
      (incoming ? receive(incoming) : Promise.resolve())
        .then(() => ack())
        .catch((error: unknown) => this.#logger.debug(`An event is left to be sent again: ${messageOf(error)}`));
    });
    const lost = new Promise<never>((_resolve, reject) => {
      socket.once("disconnected", () => reject(new Error("The socket closed.")));
      socket.start().then(() => this.#logger.info(`Connected to Slack as ${self.user}.`), reject);
    });
    try {
      await Promise.race([lost, aborted(signal)]);
    } finally {
      socket.removeAllListeners("slack_event");
      void socket.disconnect();
    }
  }

  async send({ chat, thread }: Address, part: Part, _key: string, signal: AbortSignal): Promise<void> {
    // The library takes no signal.
    await Promise.race([this.#post(chat, thread, part), aborted(signal)]);
    signal.throwIfAborted();
  }

  /** An app can't show typing, so the message gets a reaction while the agent works. */
  async showWork({ address, message }: Incoming, done: AbortSignal): Promise<void> {
    const reaction = { channel: address.chat, timestamp: message, name: REACTION };
    await this.#web.reactions.add(reaction);
    await aborted(done);
    await this.#web.reactions.remove(reaction);
  }

  classify(error: unknown): Failure {
    if (error instanceof WebAPIRateLimitedError) {
      return { kind: "transient", reason: "Rate limited.", afterMs: error.retryAfter * 1000 };
    }
    if (error instanceof WebAPIHTTPError) return failureOfStatus(error.statusCode, error.message);
    if (!(error instanceof WebAPIPlatformError)) return failureOfNetwork(error);
    const code = error.data.error;
    if (BAD_TOKEN.test(code)) {
      return { kind: "transient", reason: `SLACK_BOT_TOKEN or SLACK_APP_TOKEN was refused (${code}).` };
    }
    return { kind: TRANSIENT.test(code) ? "transient" : "permanent", reason: code };
  }

  async #post(channel: string, thread_ts: string | undefined, part: Part): Promise<unknown> {
    if (part.kind === "file") {
      const upload = { channel_id: channel, file: Buffer.from(part.bytes), filename: part.name };
      return this.#web.filesUploadV2(thread_ts === undefined ? upload : { ...upload, thread_ts });
    }
    const elements = part.buttons.map(({ label, data }) => {
      return { type: "button", text: { type: "plain_text", text: label }, action_id: data, value: data } as const;
    });
    const blocks: KnownBlock[] = [section(part.text), { type: "actions", elements }];
    const message = { channel, thread_ts, text: part.text, unfurl_links: false, unfurl_media: false };
    return this.#web.chat.postMessage(elements.length > 0 ? { ...message, blocks } : message);
  }

  #messageOf(event: SlackMessage, me: string): IncomingMessage | undefined {
    const direct = event.channel_type === undefined ? event.channel.startsWith("D") : event.channel_type === "im";
    if (event.user === me || !(direct || event.text.includes(`<@${me}`))) return undefined;
    const reader: Reader = { web: this.#web, me, fileOf: (file) => this.#fileOf(file) };
    return {
      kind: "message",
      address: addressOf(event.channel, event),
      message: event.ts,
      sender: event.user,
      senderName: () => nameOf(reader, event.user),
      direct,
      text: plainText(event.text, me),
      files: event.files.map(reader.fileOf),
      sentAt: (Math.floor(Number(event.ts)) + 1) * 1000,
      quotes: (after) => quotesOf(reader, event, after),
    };
  }

  #fileOf({ name, mimetype, size, url_private_download: address }: SlackFile): IncomingFile {
    const download = async (signal: AbortSignal): Promise<Response> => {
      // A file shared from another service has that service's address, which must not be sent the token.
      const url = address === undefined ? undefined : new URL(address);
      const api = new URL(this.#web.slackApiUrl);
      if (!url || !(url.origin === api.origin || url.origin === `https://files.${api.host}`)) {
        throw new Error("it is not stored in Slack");
      }
      return this.#network.fetch(url, { headers: { authorization: `Bearer ${this.#tokens.bot}` }, signal });
    };
    return { name: name ?? "file", mediaType: mimetype, bytes: size, download };
  }

  #pressOf({ user, channel, message, actions }: ButtonAction): Press {
    const address = addressOf(channel.id, message);
    const respond = async (text: string, settled: boolean): Promise<void> => {
      if (settled) {
        const blocks: KnownBlock[] = [
          section(message.text),
          { type: "context", elements: [{ type: "plain_text", text }] },
        ];
        await this.#web.chat.update({ channel: channel.id, ts: message.ts, text: message.text, blocks });
      } else {
        await this.#web.chat.postEphemeral({ channel: channel.id, user: user.id, thread_ts: address.thread, text });
      }
    };
    return { kind: "press", address, message: message.ts, sender: user.id, data: actions[0].value, respond };
  }
}
