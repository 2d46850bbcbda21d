import type { ChannelRecords } from "../api/local-admin.js";
import type { Outgoing } from "../base/network/outgoing.js";
import type { ConfiguredChannel } from "../config/channels.js";
import type { Address } from "../session/format/schedule.js";
import type { Failure } from "./failure.js";
import type { Markup } from "./markup.js";

export type Logger = Record<"debug" | "info" | "warn" | "error", (message: string) => void>;

export interface IncomingFile {
  name: string;
  /** As the platform reports them, if it does. */
  mediaType: string | undefined;
  bytes: number | undefined;
  download(signal: AbortSignal): Promise<Response>;
}

interface Event {
  address: Address;
  /** The platform's id for the message in its chat. It is the same in every delivery. */
  message: string;
  sender: string;
}

/** A direct message, or a group message that mentions the bot. `text` leaves the mention out. */
export interface IncomingMessage extends Event {
  kind: "message";
  direct: boolean;
  senderName(): Promise<string>;
  text: string;
  files: IncomingFile[];
  /** By the platform's clock, in milliseconds, rounded up. */
  sentAt?: number;
  /** What it holds that is neither text nor a file, such as "a poll". */
  unreadable?: string[];
  /** It is called only for an admitted sender, and never rejects. `after` is the last message that the session has. */
  quotes?(after: string | undefined): Promise<Quote[]>;
  /** The messages before it that are one with it, such as an album's other pictures. */
  earlierParts?: IncomingMessage[];
}

/** Another message that a person points at. */
export interface Quote {
  kind: "reply" | "forward" | "thread";
  author?: string;
  byBot?: boolean;
  text: string;
  files: IncomingFile[];
  /** A sentence for the sender, if it could not be read. */
  problem?: string;
}

export interface Press extends Event {
  kind: "press";
  data: string;
  /** Shows `text` to the person who pressed. With `settled`, it also removes the message's buttons. */
  respond(text: string, settled: boolean): Promise<void>;
}

export type Incoming = IncomingMessage | Press;

export interface Button {
  label: string;
  data: string;
}

/** One message on the platform. `text` is in its markup, and within its limit. */
export type Part = { kind: "text"; text: string; buttons: Button[] } | FilePart;

export interface FilePart {
  kind: "file";
  name: string;
  mediaType: string;
  bytes: Uint8Array;
}

export interface ChannelOptions extends Pick<ConfiguredChannel, "tokens" | "apiUrl"> {
  records: ChannelRecords;
  /** Every request and socket goes through it. */
  network: Outgoing;
  logger: Logger;
}

/** The adapter for one platform. Pairing, retries and splitting are shared by all channels, and are not its job. */
export interface Channel {
  readonly markup: Markup;
  /**
   * Holds a connection until `signal` fires, and rejects if it is lost. `receive` resolves once the event is stored,
   * and only then may the platform be told so.
   */
  listen(receive: (incoming: Incoming) => Promise<void>, signal: AbortSignal): Promise<void>;
  /** Tries once. `key` is an idempotency key: retries of one part have the same. */
  send(to: Address, part: Part, key: string, signal: AbortSignal): Promise<void>;
  /** Shows that the agent is working on an event, until `done` fires. */
  showWork(on: Incoming, done: AbortSignal): Promise<void>;
  /** What an error from one of these methods means. */
  classify(error: unknown): Failure;
}
