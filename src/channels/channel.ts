import type { ChannelRecords } from "../api/local-admin.js";
import type { ConfiguredChannel } from "../config/channels.js";
import type { Address } from "../session/format/schedule.js";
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

/** Something said to the bot: in a direct chat, or with a mention, which `text` leaves out. */
export interface IncomingMessage extends Event {
  kind: "message";
  direct: boolean;
  senderName(): Promise<string>;
  text: string;
  files: IncomingFile[];
}

export interface Press extends Event {
  kind: "press";
  data: string;
  /** Tells the one who pressed. With `settled`, the message also loses its buttons. */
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

export type Failure =
  | { kind: "permanent"; reason: string }
  /** `afterMs` is how long the platform asked us to wait. */
  | { kind: "transient"; reason: string; afterMs?: number };

export interface ChannelOptions extends Pick<ConfiguredChannel, "tokens" | "apiUrl"> {
  records: ChannelRecords;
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
  /** One attempt. `key` is the same in every attempt at one part. */
  send(to: Address, part: Part, key: string, signal: AbortSignal): Promise<void>;
  /** Shows that the agent is working on an event, until `done` fires. */
  showWork(on: Incoming, done: AbortSignal): Promise<void>;
  /** What an error from one of these methods means. */
  classify(error: unknown): Failure;
}

/** A refused token is transient too: what waits should arrive once the token is replaced. */
export function failureOfStatus(status: number, reason: string): Failure {
  const passing = status >= 500 || [401, 408, 429].includes(status);
  return { kind: passing ? "transient" : "permanent", reason };
}
