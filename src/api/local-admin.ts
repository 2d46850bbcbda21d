import type { Records } from "../base/records.js";
import type { OutboxItem } from "../session/fold/projection.js";
import type { Outgoing } from "../session/format/events.js";
import type { Address } from "../session/format/schedule.js";
import type { Source } from "../session/format/state.js";
import type { Admin, Sender } from "./admin.js";
import type { LocalSessions } from "./local-sessions.js";
import type { NewMessage } from "./requests.js";

/** All that a surface gets of a runtime in its own process. */
export interface LocalRuntime {
  sessions(owner: string): LocalSessions;
  /** The default owner is the admin. */
  admin(owner?: string): LocalAdmin;
}

/** `Admin`, and what has no HTTP route. */
export interface LocalAdmin extends Admin {
  /** Only for the admin. */
  channels(): ChannelAdmin;
  /** Only for the admin. */
  gateway(): GatewayAdmin;
  /** Only for the admin. */
  projects(): ProjectAdmin;
  /** Only for the admin. */
  trust(): TrustRecords;
}

/** Which of a project's own settings and MCP servers the admin has agreed to. */
export type TrustRecords = Records<"mcp-trust" | "settings-trust">;

/** What the project harness needs beyond `Sessions`. */
export interface ProjectAdmin {
  /** A `wake-on-answer` record has a session's id as its key, and as its value the event that an answer there emits. */
  readonly records: Records<"project" | "wake-on-answer">;
  /** Creates a session of one of the host's `internalAgents`. */
  create(agent: string, request: { id: string; name: string }): Promise<void>;
  /** Sends Markdown to the chats that are linked to the session. */
  announce(session: string, text: string): Promise<void>;
}

export interface WebhookDelivery {
  /** As it was presented, or empty. */
  secret: string;
  /** The same when the sender delivers an event again. */
  id: string | undefined;
  header(name: string): string | undefined;
  /** It is read only once the delivery can't be refused without it. */
  body(): Promise<Buffer>;
}

/** What a gateway needs before it knows whose a request is. */
export interface GatewayAdmin {
  readonly records: Records<"admin-token">;
  /** Rejects while a disk is full. */
  checkRoom(): Promise<void>;
  /** This process's metrics, in Prometheus's text format. */
  metrics(): string;
  /** The owner of the token with this hash. Undefined for one that is unknown or revoked. */
  ownerOfHash(hash: string): Promise<string | undefined>;
  /** Checks a delivery's secret or signature, stores its event, and gives that one's `seq`. */
  deliver(webhook: string, delivery: WebhookDelivery): Promise<number>;
}

/** The sender's side of pairing. An id is `<channel>:<the platform's id for the sender>`. */
export interface SenderPairings {
  ownerOf(id: string): Promise<string | undefined>;
  /** When a sender was paired, in milliseconds. */
  admittedAt(id: string): Promise<number | undefined>;
  /** A new code for a stranger. Undefined while they have one, or while too many others on their channel do. */
  request(sender: Sender): Promise<string | undefined>;
  /** Forgets a stranger's code, which could not be sent to them. */
  withdraw(id: string): Promise<void>;
  /** The session that a link code is for, if it is `owner`'s. Only one `message` can use a code, in any delivery. */
  redeem(code: string, owner: string, message: string): Promise<string | undefined>;
}

/** The records that channels keep for themselves. */
export type ChannelRecords = Records<"chat" | "channel-lease" | "channel-position" | "outbox-progress">;

/** What chat channels do on behalf of every owner. `session` is a full id. */
export interface ChannelAdmin {
  readonly pairings: SenderPairings;
  readonly records: ChannelRecords;
  /** Undefined for a deleted session. */
  ownerOf(session: string): Promise<string | undefined>;
  /** Creates a session that gets none of its owner's memory, other sessions or approval rules. */
  createGroup(owner: string, agent?: string): Promise<{ id: string }>;
  /** `Sessions.send`, with the answer going to the chat `replyTo`. */
  deliver(session: string, message: NewMessage, origin: { source: Source; replyTo: Address }): Promise<{ seq: number }>;
  /** Tells which media types a model takes. */
  model(id: string): Promise<{ accepts(mediaType: string): boolean }>;

  /** Adds messages to the outbox. */
  post(session: string, to: Address, messages: readonly Outgoing[]): Promise<void>;
  /** The message in entry `seq`, whether or not it was sent. */
  posted(session: string, seq: number): Promise<Outgoing | undefined>;
  /** The unsent messages of one session, or with null of all. */
  outbox(session: string | null): Promise<OutboxItem[]>;
  isInOutbox(item: OutboxItem): Promise<boolean>;
  /** Takes an item out of the outbox: as sent, or as given up because of `error`. */
  settle(item: OutboxItem, error?: string): Promise<void>;
  /** The bytes of an outgoing file. */
  blob(hash: string): Promise<Uint8Array>;
  /** Hints that a session's outbox may have changed, or with null any session's. Returns what stops the hints. */
  watch(listener: (session: string | null) => void): () => void;
}
