import { randomUUID } from "node:crypto";
import { createEmulator, type Emulator } from "emulate";
import type { WebSocket } from "ws";
import {
  PEOPLE,
  type Person,
  type Place,
  Platform,
  type Post,
  type Saying,
  type Upload,
  unescapeHtml,
  uploadOf,
} from "./platform.js";

const BOT_TOKEN = "xoxb-loopback-bot";
const APP_TOKEN = "xapp-loopback-app";
const GROUP = "C000000001";
/** The scopes of the manifest in docs/channels.md. */
export const SCOPES = [
  "app_mentions:read",
  "channels:history",
  "chat:write",
  "files:read",
  "files:write",
  "groups:history",
  "im:history",
  "reactions:write",
  "users:read",
];

interface Block {
  text?: { text: string; verbatim?: boolean };
  elements?: { text: { text: string }; value: string; action_id: string }[];
}

const escapeHtml = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const refusal = (error: string) => Response.json({ ok: false, error });

/** `emulate` serves the Web API. In front of it, this adds Socket Mode, Block Kit's limits and faults. */
export class Slack extends Platform {
  readonly name = "slack";
  readonly ids = { ana: "", ben: "", eve: "" };
  readonly #directs = { ana: "", ben: "", eve: "" };
  readonly #clients = new Set<WebSocket>();
  /** Sent again to the next connection, until acknowledged. */
  readonly #unacknowledged = new Map<string, object>();
  /** False for an app that was installed from the manifest before it had the history scopes. */
  readsThreads = true;
  #emulator!: Emulator;
  #backend = "";
  #bot = "";
  #thread = "";
  #upload: Upload | undefined;

  get env() {
    return { SLACK_BOT_TOKEN: BOT_TOKEN, SLACK_APP_TOKEN: APP_TOKEN, PERDURE_SLACK_API_URL: `${this.url}/api` };
  }

  get connections() {
    return this.#clients.size;
  }

  override async start(host?: string): Promise<this> {
    await super.start(host);
    const scopes = [...SCOPES, "im:write"];
    const tokens = [
      { token: BOT_TOKEN, user: "perdure", scopes: SCOPES },
      ...PEOPLE.map((user) => ({ token: user, user, scopes })),
    ];
    const users = ["perdure", ...PEOPLE].map((name) => ({ name }));
    this.#emulator = await createEmulator({
      service: "slack",
      port: 0,
      seed: { slack: { users, tokens, strict_scopes: true } },
    });
    this.#backend = this.#emulator.url.replace("localhost", "127.0.0.1");
    this.#bot = (await this.#call(BOT_TOKEN, "auth.test")).user_id;
    for (const person of PEOPLE) {
      this.ids[person] = (await this.#call(person, "auth.test")).user_id;
      this.#directs[person] = (await this.#call(person, "conversations.open", { users: this.#bot })).channel.id;
    }
    this.#thread = (await this.#call("ana", "chat.postMessage", { channel: GROUP, text: "A thread" })).ts;
    return this;
  }

  override async close(): Promise<void> {
    await super.close();
    await this.#emulator.close();
  }

  async say(person: Person, words: string, saying: Saying = {}) {
    const { place = person, mention = place !== person, file, replyTo, forward, poll, at } = saying;
    const where = this.#where(place);
    if (replyTo) {
      const author = replyTo.person === "bot" ? BOT_TOKEN : replyTo.person;
      const { ts } = await this.#call(author, "chat.postMessage", { ...where, text: escapeHtml(replyTo.text) });
      where.thread_ts ??= ts;
    }
    const typed = escapeHtml(words).replace(/^\//, "!");
    const text = poll ? "" : mention ? `<@${this.#bot}> ${typed}` : typed;
    const posted = await this.#call(person, "chat.postMessage", { ...where, text: text || "a file" });
    const ts = at === undefined ? posted.ts : (at / 1000).toFixed(6);
    const share = (uploads: (Upload | undefined)[]) =>
      Promise.all(uploads.flatMap((each) => (each ? this.#share(person, where.channel, each) : [])));
    const files = await share(saying.album ?? [file]);
    const attachments = forward && [
      {
        is_share: true,
        author_name: forward.person,
        text: escapeHtml(forward.text),
        files: await share([forward.file]),
      },
    ];
    const shared = files.length > 0 && { subtype: "file_share", files };
    const event = { ...where, user: this.ids[person], ts, text, attachments, ...shared };
    const deliver = () => {
      this.#emit("events_api", {
        event: { ...event, type: "message", channel_type: place === person ? "im" : "channel" },
      });
      if (mention) this.#emit("events_api", { event: { ...event, type: "app_mention" } });
    };
    deliver();
    return deliver;
  }

  press(person: Person, post: Post, label: string): void {
    const { channel, thread_ts } = this.#where(post.place);
    this.#emit("interactive", {
      type: "block_actions",
      user: { id: this.ids[person] },
      channel: { id: channel },
      message: { ts: post.id, thread_ts, text: post.markup },
      actions: [{ type: "button", value: post.buttons.find((button) => button.label === label)!.data }],
    });
  }

  protected override greet(socket: WebSocket): void {
    this.#clients.add(socket);
    socket.on("close", () => this.#clients.delete(socket));
    socket.on("message", (raw) => this.hearsAcks && this.#unacknowledged.delete(JSON.parse(String(raw)).envelope_id));
    socket.send(JSON.stringify({ type: "hello" }));
    for (const envelope of this.#unacknowledged.values())
      socket.send(JSON.stringify({ ...envelope, retry_attempt: 1 }));
  }

  protected async answer(request: Request): Promise<Response> {
    const { pathname, search } = new URL(request.url);
    const method = pathname.replace("/api/", "");
    const token = request.headers.get("authorization")?.replace("Bearer ", "");
    if (method === "apps.connections.open") {
      return token === APP_TOKEN
        ? Response.json({ ok: true, url: this.url.replace("http", "ws") })
        : refusal("invalid_auth");
    }
    if (token !== BOT_TOKEN) return refusal("invalid_auth");
    if (method === "conversations.replies" && !this.readsThreads) return refusal("missing_scope");
    const headers = { authorization: `Bearer ${token}`, "content-type": request.headers.get("content-type") ?? "" };
    const body = request.method === "GET" ? undefined : Buffer.from(await request.arrayBuffer());
    const forward = async () => {
      const response = await fetch(this.#backend + pathname + search, { method: request.method, headers, body });
      if (!pathname.startsWith("/api/")) return new Response(await response.arrayBuffer(), { status: response.status });
      const text = await response.text();
      if (/missing_scope|invalid_/.test(JSON.parse(text).error ?? "")) this.violations.push(`${method}: ${text}`);
      return Response.json(JSON.parse(text.replaceAll(this.#emulator.url, this.url)));
    };
    if (pathname.startsWith("/files-pri/")) await this.beforeDownload();
    if (pathname.startsWith("/upload/")) {
      const { bytes } = await uploadOf((await new Response(body, { headers }).formData()).get("body") as File);
      this.#upload = { name: this.#upload!.name, bytes };
    }
    const params = pathname.startsWith("/api/") ? Object.fromEntries(new URLSearchParams(String(body))) : {};
    if (method === "chat.postMessage" || method === "files.completeUploadExternal") return this.#post(params, forward);
    if (method === "files.getUploadURLExternal") this.#upload = { name: params.filename!, bytes: Buffer.alloc(0) };
    if (method === "reactions.add") this.working.push(this.#place(params));
    if (method === "chat.postEphemeral") this.responses.push(params.text!);
    if (method === "chat.update") {
      this.posts.find((post) => post.id === params.ts)!.buttons = [];
      this.responses.push(JSON.parse(params.blocks!).at(-1).elements[0].text);
    }
    return forward();
  }

  async #post(params: Record<string, string>, forward: () => Promise<Response>): Promise<Response> {
    const { text: markup = "" } = params;
    const blocks: Block[] = JSON.parse(params.blocks ?? "[]");
    const elements = blocks.flatMap((block) => block.elements ?? []);
    const broken = Object.entries({
      "text over 4000": markup.length > 4000,
      "section over 3000": blocks.some((block) => (block.text?.text.length ?? 0) > 3000),
      "button too long": elements.some(({ text, value }) => text.text.length > 75 || value.length > 2000),
      "action ids repeat": new Set(elements.map((element) => element.action_id)).size < elements.length,
      "a code fence is open": markup.split("```").length % 2 === 0,
    }).find(([, is]) => is)?.[0];
    if (broken) {
      this.violations.push(broken);
      return refusal("invalid_blocks");
    }
    const parsesNames = params.link_names === "true" || blocks.some((block) => block.text && !block.text.verbatim);
    const pings = /<[@!]/.test(markup) || (parsesNames && markup.includes("@"));
    const buttons = elements.map(({ text, value }) => ({ label: text.text, data: value }));
    const file = params.files ? this.#upload : undefined;
    const response = await forward();
    const { ok, ts: id = "" } = (await response.clone().json()) as { ok: boolean; ts?: string };
    if (!ok) return response;
    const fault = await this.accept({
      id,
      place: this.#place(params),
      markup,
      text: unescapeHtml(markup),
      pings,
      buttons,
      file,
    });
    if (fault === "down") return new Response("Service Unavailable", { status: 503 });
    if (fault === "forbidden") return refusal("is_archived");
    if (fault) return new Response("", { status: 429, headers: { "retry-after": String(fault.retryAfter) } });
    const echo = { type: "message", channel: params.channel, user: this.#bot, bot_id: "B1", ts: id, text: markup };
    this.#emit("events_api", { event: echo });
    return response;
  }

  #emit(type: string, payload: object): void {
    const envelope = { type, envelope_id: randomUUID(), payload, retry_attempt: 0 };
    if (type === "events_api") this.#unacknowledged.set(envelope.envelope_id, envelope);
    [...this.#clients].at(-1)?.send(JSON.stringify(envelope));
  }

  async #share(person: Person, channel_id: string, { name, bytes }: Upload): Promise<object> {
    const slot = await this.#call(person, "files.getUploadURLExternal", { filename: name, length: bytes.length });
    await fetch(`${this.#backend}/upload/v1/${slot.file_id}`, { method: "POST", body: bytes });
    const { files } = await this.#call(person, "files.completeUploadExternal", {
      channel_id,
      files: [{ id: slot.file_id }],
    });
    return JSON.parse(JSON.stringify(files[0]).replaceAll(this.#emulator.url, this.url));
  }

  async #call(token: string, method: string, params: object = {}) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(`${this.#backend}/api/${method}`, {
      method: "POST",
      headers,
      body: JSON.stringify(params),
    });
    const result = JSON.parse(await response.text());
    if (!result.ok) throw new Error(`${method}: ${result.error}`);
    return result;
  }

  #where(place: Place): { channel: string; thread_ts?: string } {
    if (place === "group") return { channel: GROUP };
    return place === "thread" ? { channel: GROUP, thread_ts: this.#thread } : { channel: this.#directs[place] };
  }

  #place({ channel, channel_id, thread_ts }: Record<string, string>): Place {
    return (
      PEOPLE.find((person) => this.#directs[person] === (channel ?? channel_id)) ?? (thread_ts ? "thread" : "group")
    );
  }
}
