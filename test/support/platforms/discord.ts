import type { WebSocket } from "ws";
import {
  type Other,
  type Person,
  type Place,
  Platform,
  type Post,
  type Saying,
  type Upload,
  uploadOf,
} from "./platform.js";

const TOKEN = "loopback-discord-token";
const BOT = { id: "900", username: "perdure", bot: true };
const CHANNELS: Record<Place, string> = { ana: "501", ben: "502", eve: "503", group: "600", thread: "601" };
const PRIVILEGED_INTENTS = (1 << 1) | (1 << 8) | (1 << 15);

interface Body {
  content?: string;
  nonce?: string;
  enforce_nonce?: boolean;
  allowed_mentions?: { parse: string[] };
  components?: { components: { label: string; custom_id: string; disabled?: boolean }[] }[];
}

const refusal = (status: number, code: number, message: string) => Response.json({ code, message }, { status });
const done = () => new Response(null, { status: 204 });
const inServer = (place: Place) => place === "group" || place === "thread";

interface Message {
  id: string;
  channel_id: string;
  author: { id: string };
  mentions: unknown[];
}

/** Without a privileged intent, a server's messages have no content unless the bot wrote them or is mentioned. */
function hidden(message: Message) {
  const inDirect = ![CHANNELS.group, CHANNELS.thread].includes(message.channel_id);
  const shown = inDirect || message.author.id === BOT.id || message.mentions.length > 0;
  return shown ? message : { ...message, content: "", attachments: [] };
}

export class Discord extends Platform {
  readonly name = "discord";
  readonly ids = { ana: "201", ben: "202", eve: "203" };
  /** Events gather in a session while its client is away. With no session they are lost. */
  #session: { id: string; events: { op: 0; t: string; s: number; d: unknown }[] } | undefined;
  readonly #clients = new Set<WebSocket>();
  readonly #history: Message[] = [];
  readonly #files = new Map<string, Buffer>();
  readonly #nonces = new Map<string, Post>();
  readonly #interactions = new Map<string, Post>();
  /** The portal's switch for Message Content Intent, which is all that the HTTP API goes by. */
  showsContent = true;
  #lastId = 10n ** 18n;

  get env() {
    return { DISCORD_BOT_TOKEN: TOKEN, PERDURE_DISCORD_API_URL: `${this.url}/api` };
  }

  get connections() {
    return this.#clients.size;
  }

  /** What happens when a client stays away too long: its resume will be refused. */
  expireSession(): void {
    this.#session = undefined;
  }

  async say(person: Person, text: string, saying: Saying = {}) {
    const { place = person, mention = place !== person, file, replyTo, forward, poll, at = Date.now() } = saying;
    const write = (author: Other["person"], content: string, files: (Upload | undefined)[], more = {}) => ({
      id: String(++this.#lastId),
      type: 0,
      channel_id: CHANNELS[place],
      timestamp: new Date(at).toISOString(),
      author: author === "bot" ? BOT : { id: this.ids[author], username: author, global_name: null },
      content,
      mentions: [],
      attachments: files.flatMap((each) => (each ? this.#attachment(each) : [])),
      ...more,
    });
    const target = replyTo && write(replyTo.person, replyTo.text, [replyTo.file]);
    if (target) this.#history.push(target);
    const { content, attachments } = write("bot", forward?.text ?? "", [forward?.file]);
    const message = write(person, mention ? `<@${BOT.id}> ${text}` : poll ? "" : text, saying.album ?? [file], {
      mentions: mention ? [BOT] : [],
      ...(target && { type: 19, message_reference: { message_id: target.id }, referenced_message: hidden(target) }),
      ...(forward && {
        message_reference: { type: 1, message_id: "1" },
        message_snapshots: [{ message: { content, attachments } }],
      }),
      ...(poll && { poll: { question: { text } } }),
    });
    this.#history.push(message);
    const deliver = () =>
      this.#dispatch("MESSAGE_CREATE", { ...hidden(message), ...(inServer(place) && { guild_id: "700" }) });
    deliver();
    return deliver;
  }

  #attachment({ name, mediaType, bytes }: Upload) {
    const id = String(++this.#lastId);
    this.#files.set(id, bytes);
    return { filename: name, content_type: mediaType, size: bytes.length, url: `${this.url}/cdn/${id}` };
  }

  press(person: Person, post: Post, label: string): void {
    const id = String(++this.#lastId);
    const user = { id: this.ids[person], username: person };
    this.#interactions.set(id, post);
    this.#dispatch("INTERACTION_CREATE", {
      id,
      token: `t${id}`,
      type: 3,
      data: { component_type: 2, custom_id: post.buttons.find((button) => button.label === label)!.data },
      message: { id: post.id, channel_id: CHANNELS[post.place] },
      ...(inServer(post.place) ? { member: { user } } : { user }),
    });
  }

  protected override greet(socket: WebSocket): void {
    const send = (payload: object) => socket.send(JSON.stringify(payload));
    socket.on("close", (code) => {
      if (this.#clients.delete(socket) && (code === 1000 || code === 1001)) this.expireSession();
    });
    socket.on("message", (raw) => {
      const { op, d } = JSON.parse(String(raw));
      if (op === 1) return send({ op: 11 });
      if (d.token !== TOKEN) return socket.close(4004);
      if (op === 2 && d.intents & PRIVILEGED_INTENTS) return socket.close(4014);
      if (op === 6 && d.session_id !== this.#session?.id) return send({ op: 9, d: false });
      this.#clients.add(socket);
      if (op === 6) {
        for (const event of this.#session!.events.slice(d.seq)) send(event);
        return this.#dispatch("RESUMED", {});
      }
      this.#session = { id: `s${++this.#lastId}`, events: [] };
      this.#dispatch("READY", { session_id: this.#session.id, resume_gateway_url: this.#gateway, user: BOT });
    });
    send({ op: 10, d: { heartbeat_interval: 41_250 } });
  }

  protected async answer(request: Request): Promise<Response> {
    const { pathname, searchParams } = new URL(request.url);
    const [kind, id = "", action, one] = pathname.replace(/^\/(api\/v10\/)?/, "").split("/");
    if (kind === "cdn") {
      await this.beforeDownload();
      return new Response(this.#files.get(id));
    }
    if (kind === "interactions") return this.#respond(id, (await request.json()) as { type: number; data: Body });
    if (request.headers.get("authorization") !== `Bot ${TOKEN}`) return refusal(401, 0, "401: Unauthorized");
    if (kind === "users") return Response.json(BOT);
    if (kind === "gateway") {
      const session_start_limit = { total: 1000, remaining: 999, reset_after: 1000, max_concurrency: 1 };
      return Response.json({ url: this.#gateway, shards: 1, session_start_limit });
    }
    const place = (Object.keys(CHANNELS) as Place[]).find((known) => CHANNELS[known] === id);
    if (!place) return refusal(404, 10003, "Unknown Channel");
    if (action === "typing") {
      this.working.push(place);
      return done();
    }
    if (request.method === "POST") return this.#post(place, request);
    if (action === undefined) return Response.json({ id, type: place === "thread" ? 11 : place === "group" ? 0 : 1 });
    const history = this.showsContent ? this.#history : this.#history.map(hidden);
    if (one) return Response.json(history.find((message) => message.id === one));
    const before = BigInt(searchParams.get("before") ?? this.#lastId + 1n);
    const earlier = history.filter((message) => message.channel_id === id && BigInt(message.id) < before);
    return Response.json(earlier.reverse().slice(0, Math.min(Number(searchParams.get("limit") ?? 50), 100)));
  }

  get #gateway(): string {
    return this.url.replace("http", "ws");
  }

  #dispatch(t: string, d: unknown): void {
    if (!this.#session) return;
    const event = { op: 0 as const, t, s: this.#session.events.length + 1, d };
    this.#session.events.push(event);
    for (const client of this.#clients) client.send(JSON.stringify(event));
  }

  #respond(id: string, { type, data }: { type: number; data: Body }): Response {
    const post = this.#interactions.get(id);
    if (!post) return refusal(400, 40060, "Interaction has already been acknowledged.");
    this.#interactions.delete(id);
    if (type === 7) this.posts.find((posted) => posted.id === post.id)!.buttons = [];
    this.responses.push(data.content ?? data.components![0]!.components[0]!.label);
    return done();
  }

  async #post(place: Place, request: Request): Promise<Response> {
    const form = request.headers.get("content-type")?.startsWith("multipart/") ? await request.formData() : undefined;
    const body: Body = JSON.parse(form ? String(form.get("payload_json")) : await request.text());
    const file = form && (await uploadOf(form.get("files[0]") as File));
    const { content: markup = "", components: rows = [], nonce = "" } = body;
    const buttons = rows.flatMap((row) => row.components.map(({ label, custom_id }) => ({ label, data: custom_id })));
    const broken = Object.entries({
      "empty message": !file && markup.trim() === "",
      "content over 2000": markup.length > 2000,
      "nonce over 25": nonce.length > 25,
      "too many components": rows.length > 5 || rows.some((row) => row.components.length > 5),
      "button too long": buttons.some(({ label, data }) => label.length > 80 || data.length > 100),
      "a code fence is open": markup.split("```").length % 2 === 0,
    }).find(([, is]) => is)?.[0];
    if (broken) {
      this.violations.push(broken);
      return refusal(400, 50035, `Invalid Form Body: ${broken}`);
    }
    if (file && file.bytes.length > 10 * 2 ** 20) return refusal(413, 40005, "Request entity too large");
    const earlier = this.#nonces.get(nonce);
    if (body.enforce_nonce && earlier && this.posts.includes(earlier)) return Response.json({ id: earlier.id });
    const pings = body.allowed_mentions?.parse.length !== 0 && /<@[!&]?\d+>|@everyone|@here/.test(markup);
    const text = markup.replace(/\\([^\w\s])/g, "$1");
    const post = { id: String(++this.#lastId), place, markup, text, pings, buttons, file };
    this.#nonces.set(nonce, post);
    const fault = await this.accept(post);
    if (fault === "down") return refusal(502, 0, "Bad Gateway");
    if (fault === "forbidden") return refusal(403, 50007, "Cannot send messages to this user");
    if (fault) {
      const limited = { message: "You are being rate limited.", retry_after: fault.retryAfter, global: false };
      return Response.json(limited, { status: 429, headers: { "retry-after": String(fault.retryAfter) } });
    }
    const echo = {
      id: post.id,
      type: 0,
      channel_id: CHANNELS[place],
      author: BOT,
      content: markup,
      mentions: [],
      attachments: [],
    };
    this.#history.push(echo);
    this.#dispatch("MESSAGE_CREATE", echo);
    return Response.json(echo);
  }
}
