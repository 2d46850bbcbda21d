import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { type WebSocket, WebSocketServer } from "ws";

export type Person = "ana" | "ben" | "eve";
export const PEOPLE: Person[] = ["ana", "ben", "eve"];
/** A person's name stands for their direct chat with the bot. The thread is in the group. */
export type Place = Person | "group" | "thread";

export interface Upload {
  name: string;
  mediaType?: string;
  bytes: Buffer;
}

export interface Saying {
  /** The default is the sender's direct chat. */
  place?: Place;
  /** The default is to mention the bot everywhere but in a direct chat. */
  mention?: boolean;
  file?: Upload;
  /** Several files at once, with the text as their caption. */
  album?: Upload[];
  /** It was written in the same place, without a mention. In Slack a reply is in that message's thread. */
  replyTo?: Other;
  forward?: Other;
  /** A kind of message that is neither text nor a file. */
  poll?: boolean;
  /** When the platform took it. */
  at?: number;
}

export interface Other {
  person: Person | "bot";
  text: string;
  file?: Upload;
}

/** A message from the bot. */
export interface Post {
  id: string;
  place: Place;
  /** As it was sent, in the platform's markup. */
  markup: string;
  /** As a person reads it. */
  text: string;
  /** It would notify someone by name, or a whole room. */
  pings: boolean;
  buttons: { label: string; data: string }[];
  file?: Upload;
}

/** `hang` takes nothing and never answers. `lose` takes the message and never answers. */
export type Fault = { retryAfter: number } | "down" | "forbidden" | "hang" | "lose";

export const never = () => new Promise<never>(() => {});

/** A chat platform on loopback, which refuses what the real one documents that it refuses. */
export abstract class Platform {
  abstract readonly name: "telegram" | "discord" | "slack";
  /** The variables that point Perdure at this server. */
  abstract readonly env: Record<string, string>;
  abstract readonly ids: Record<Person, string>;
  readonly posts: Post[] = [];
  /** What people were told when they pressed a button. */
  readonly responses: string[] = [];
  /** Requests that break the platform's rules. A test of correct behaviour expects none. */
  readonly violations: string[] = [];
  /** Where typing or progress was shown. */
  readonly working: Place[] = [];
  /** Decides what becomes of each attempt to post. */
  fault: (post: Post) => Fault | undefined = () => undefined;
  /** Awaited before a file is served. */
  beforeDownload: () => Promise<void> | void = () => {};
  /** While false, acknowledgements are lost on the way. */
  hearsAcks = true;
  url = "";
  /** The headers of every request and of every socket's opening. */
  readonly headers: IncomingHttpHeaders[] = [];
  readonly #server = createServer(
    getRequestListener((request) => this.answer(request), { overrideGlobalObjects: false }),
  );
  readonly #sockets = new WebSocketServer({ server: this.#server });
  readonly #limitedUntil = new Map<Place, number>();

  /** Returns a function that delivers the same message again. */
  abstract say(person: Person, text: string, saying?: Saying): Promise<() => void>;
  abstract press(person: Person, post: Post, label: string): void;
  /** How many clients are receiving now. */
  abstract get connections(): number;
  protected abstract answer(request: Request): Promise<Response>;
  protected greet(socket: WebSocket): void {
    socket.close();
  }

  async start(host = "127.0.0.1"): Promise<this> {
    this.#sockets.on("connection", (socket) => this.greet(socket.on("error", () => {})));
    for (const event of ["request", "upgrade"]) this.#server.on(event, ({ headers }) => this.headers.push(headers));
    await once(this.#server.listen(0, host), "listening");
    this.url = `http://${host}:${(this.#server.address() as AddressInfo).port}`;
    return this;
  }

  /** Cuts every connection, as a network fault does. */
  disconnect(): void {
    for (const socket of this.#sockets.clients) socket.terminate();
    this.#server.closeAllConnections();
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.disconnect();
    await closed;
  }

  texts(place: Place): string[] {
    return this.posts.filter((post) => post.place === place && !post.file).map((post) => post.text);
  }

  /** Stores a valid post, unless a fault gets in the way. */
  protected async accept(post: Post): Promise<Exclude<Fault, "hang" | "lose"> | undefined> {
    if (Date.now() < (this.#limitedUntil.get(post.place) ?? 0)) this.violations.push("came back before retry_after");
    const fault = this.fault(post);
    if (typeof fault === "object") this.#limitedUntil.set(post.place, Date.now() + fault.retryAfter * 1000 - 5);
    if (fault === undefined || fault === "lose") this.posts.push(post);
    return fault === "hang" || fault === "lose" ? never() : fault;
  }
}

export function unescapeHtml(text: string): string {
  return text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

export async function uploadOf(file: File): Promise<Upload> {
  return { name: file.name, bytes: Buffer.from(await file.arrayBuffer()) };
}
