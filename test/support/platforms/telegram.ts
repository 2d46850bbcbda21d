import { EventEmitter, once } from "node:events";
import {
  type Other,
  PEOPLE,
  type Person,
  type Place,
  Platform,
  type Post,
  type Saying,
  type Upload,
  unescapeHtml,
} from "./platform.js";

const TOKEN = "4242:loopback-telegram-token";
const BOT = { id: 4242, is_bot: true, first_name: "Perdure", username: "perdure_bot" };
const GROUP = -1001;
const TOPIC = 7;
const TAGS = /^(b|i|s|a|code|pre|blockquote)$/;

interface Params {
  chat_id?: string | number;
  message_thread_id?: string | number;
  message_id?: number;
  text?: string;
  parse_mode?: string;
  reply_markup?: { inline_keyboard: { text: string; callback_data: string }[][] };
  file_id?: string;
  offset?: number;
  file?: Upload;
}

const ok = (result: unknown) => Response.json({ ok: true, result });
const refusal = (error_code: number, description: string, parameters?: object) =>
  Response.json({ ok: false, error_code, description, parameters }, { status: error_code });

/** Why Telegram would fail to parse this HTML. */
export function htmlFault(html: string): string | undefined {
  const open: string[] = [];
  for (const [token, slash, tag] of html.matchAll(
    /<(\/?)(\w+)(?: (?:href|class)="[^"<>]*")?>|[<>]|&(?!(?:lt|gt|amp);)/g,
  )) {
    if (!tag || !TAGS.test(tag)) return `unsupported "${token}"`;
    if (!slash) open.push(tag);
    else if (open.pop() !== tag) return `unmatched end tag "${tag}"`;
  }
  return open.length > 0 ? `unclosed "${open[0]}"` : undefined;
}

/** grammY writes its header values without quotes, which Node's own parser refuses. */
async function multipart(request: Request): Promise<Params> {
  const boundary = request.headers.get("content-type")!.split("boundary=")[1];
  const params: Record<string, unknown> = {};
  for (const part of Buffer.from(await request.arrayBuffer())
    .toString("latin1")
    .split(`--${boundary}`)
    .slice(1, -1)) {
    const split = part.indexOf("\r\n\r\n");
    const [, field, name] = /name="([^"]+)"(?:;\s*filename="?([^"\r]+))?/.exec(part.slice(0, split))!;
    const value = part.slice(split + 4, -2);
    if (name) params.file = { name, bytes: Buffer.from(value, "latin1") };
    else params[field!] = value;
  }
  return params;
}

export class Telegram extends Platform {
  readonly name = "telegram";
  readonly ids = { ana: "101", ben: "102", eve: "103" };
  /** Each stays until a poll asks for a later offset. */
  #updates: { update_id: number }[] = [];
  readonly #late: object[] = [];
  #lastId = 1000;
  #polls = 0;
  readonly #arrivals = new EventEmitter();
  readonly #files = new Map<string, Buffer>();

  get env() {
    return { TELEGRAM_BOT_TOKEN: TOKEN, PERDURE_TELEGRAM_API_URL: this.url };
  }

  get connections() {
    return this.#polls;
  }

  async say(person: Person, words: string, saying: Saying = {}) {
    const { place = person, mention = place !== person, file, album, replyTo, forward, poll, at = Date.now() } = saying;
    const text = !mention
      ? words
      : words.startsWith("/")
        ? words.replace(/^\S+/, `$&@${BOT.username}`)
        : `@${BOT.username} ${words}`;
    const by = (sender: Other["person"]) => (sender === "bot" ? BOT : this.#user(sender));
    const message = (content: object, sender: Other["person"] = person) => {
      return {
        message_id: ++this.#lastId,
        date: Math.floor(at / 1000),
        from: by(sender),
        ...this.#where(place),
        ...content,
      };
    };
    const reply = replyTo && { reply_to_message: message(this.#content(replyTo.text, replyTo.file), replyTo.person) };
    const media_group_id = String(++this.#lastId);
    const own = poll
      ? [{ poll: { question: words, options: [] } }]
      : (album?.map((each, index) => ({ media_group_id, ...this.#content(index === 0 ? text : undefined, each) })) ??
        (forward && text === "" ? [] : [this.#content(text, file)]));
    const origin = forward && { forward_origin: { type: "user", date: 1, sender_user: by(forward.person) } };
    const forwarded = forward ? [{ ...origin, ...this.#content(forward.text, forward.file) }] : [];
    const messages = [...own.map((content) => ({ ...content, ...reply })), ...forwarded].map((each) => message(each));
    const deliver = () => {
      // An album's pictures come one by one, so a poll can end between them.
      this.#late.push(...(album ? messages.slice(1) : []));
      for (const each of album ? messages.slice(0, 1) : messages) this.#push({ message: each });
    };
    deliver();
    return deliver;
  }

  #content(text: string | undefined, file: Upload | undefined) {
    if (!file) return { text };
    const file_id = `f${++this.#lastId}`;
    this.#files.set(file_id, file.bytes);
    const document = { file_id, file_name: file.name, mime_type: file.mediaType, file_size: file.bytes.length };
    return { caption: text, document };
  }

  press(person: Person, post: Post, label: string): void {
    const { data } = post.buttons.find((button) => button.label === label)!;
    const message = { message_id: Number(post.id), ...this.#where(post.place) };
    this.#push({ callback_query: { id: String(++this.#lastId), from: this.#user(person), message, data } });
  }

  protected async answer(request: Request): Promise<Response> {
    const [, file, token, method = ""] = /^(\/file)?\/bot([^/]+)\/(.+)$/.exec(new URL(request.url).pathname) ?? [];
    if (token !== TOKEN) return refusal(401, "Unauthorized");
    if (file) {
      await this.beforeDownload();
      return new Response(this.#files.get(method));
    }
    const isForm = request.headers.get("content-type")?.startsWith("multipart/");
    const params: Params = isForm ? await multipart(request) : JSON.parse((await request.text()) || "{}");
    switch (method) {
      case "getMe":
        return ok(BOT);
      case "getUpdates":
        return this.#poll(params, request.signal).finally(() => {
          for (const message of this.#late.splice(0, 2)) this.#push({ message });
        });
      case "getFile":
        return ok({ file_path: params.file_id });
      case "sendChatAction":
        return ok(this.working.push(this.#place(params)) > 0);
      case "answerCallbackQuery":
        return params.text!.length > 200
          ? this.#violation("MESSAGE_TOO_LONG")
          : ok(this.responses.push(params.text!) > 0);
      case "editMessageReplyMarkup":
        this.posts.find((post) => post.id === String(params.message_id))!.buttons = [];
        return ok(true);
      case "sendMessage":
      case "sendPhoto":
      case "sendDocument":
        return this.#post(params);
      default:
        return this.#violation(`unknown method ${method}`);
    }
  }

  async #poll({ offset = 0 }: Params, gone: AbortSignal): Promise<Response> {
    if (this.hearsAcks) this.#updates = this.#updates.filter((update) => update.update_id >= offset);
    const due = () => this.#updates.filter((update) => update.update_id >= offset).slice(0, 100);
    if (due().length > 0) return ok(due());
    // A second poll ends the first.
    this.#arrivals.emit("change", "conflict");
    this.#polls++;
    const [why] = await once(this.#arrivals, "change", { signal: gone }).catch(() => []);
    this.#polls--;
    return why === "conflict" ? refusal(409, "Conflict: terminated by other getUpdates request") : ok(due());
  }

  async #post(params: Params): Promise<Response> {
    const { text: markup = "", file, reply_markup } = params;
    const text = unescapeHtml(markup.replace(/<[^>]*>/g, ""));
    const buttons = (reply_markup?.inline_keyboard.flat() ?? []).map((key) => ({
      label: key.text,
      data: key.callback_data,
    }));
    if (!file && params.parse_mode !== "HTML") return this.#violation("expected HTML");
    if (htmlFault(markup)) return this.#violation(`can't parse entities: ${htmlFault(markup)}`);
    if (!file && text.trim() === "") return this.#violation("message text is empty");
    if (text.length > 4096) return this.#violation("message is too long");
    if (buttons.some(({ data }) => Buffer.byteLength(data) > 64)) return this.#violation("BUTTON_DATA_INVALID");
    const prose = markup.replace(/<(code|pre)\b.*?<\/\1>/gs, "");
    const pings = /(?<!\w)@\w{4}|href="tg:/.test(prose);
    const id = ++this.#lastId;
    const fault = await this.accept({ id: String(id), place: this.#place(params), markup, text, pings, buttons, file });
    if (fault === "down") return refusal(502, "Bad Gateway");
    if (fault === "forbidden") return refusal(403, "Forbidden: bot was blocked by the user");
    return fault ? refusal(429, "Too Many Requests", { retry_after: fault.retryAfter }) : ok({ message_id: id });
  }

  #violation(description: string): Response {
    this.violations.push(description);
    return refusal(400, `Bad Request: ${description}`);
  }

  #push(update: object): void {
    this.#updates.push({ update_id: ++this.#lastId, ...update });
    this.#arrivals.emit("change");
  }

  #user(person: Person) {
    return { id: Number(this.ids[person]), is_bot: false, first_name: person };
  }

  #where(place: Place) {
    if (place !== "group" && place !== "thread") return { chat: { id: Number(this.ids[place]), type: "private" } };
    const topic = place === "thread" && { is_topic_message: true, message_thread_id: TOPIC };
    return { chat: { id: GROUP, type: "supergroup" }, ...topic };
  }

  #place({ chat_id, message_thread_id }: Params): Place {
    if (Number(chat_id) === GROUP) return Number(message_thread_id) === TOPIC ? "thread" : "group";
    return PEOPLE.find((person) => this.ids[person] === String(chat_id))!;
  }
}
