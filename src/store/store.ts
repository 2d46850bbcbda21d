import type { ReadRange } from "../api/local-sessions.js";
import type { Hit } from "../api/views.js";
import type { Records } from "../base/records.js";
import type { Entry, EntryType, SessionEvent } from "../session/format/events.js";
import type { Header } from "../session/format/state.js";

export interface Listed {
  header: Header;
  /** A live process holds its lease. */
  held: boolean;
  /** The epoch that may append as the holder, if one may. Only `get` reports it. */
  epoch?: number;
  /** The other process that holds it, in words for a person. Only `get` reports it. */
  heldBy?: string;
}

export interface WriteOptions {
  /** Throws `unavailable` unless this record exists. It can't be removed before the write commits. */
  ifRecord?: { kind: string; key: string };
}

export interface AppendOptions extends WriteOptions {
  /** The appender's lease. Input and other requests from outside need none. */
  epoch?: number;
  /** Append only if this is still the last entry. */
  ifHead?: number;
  /** Refuse an input with `limit` when this many already wait. */
  maxWaiting?: number;
  /** History from elsewhere: nothing is refused, dropped or sent. */
  verbatim?: boolean;
  /**
   * For a holder's entries that no effect or acknowledgement depends on. The append may resolve before it is synced. It
   * survives a kill, and nobody reads it from the store before the sync.
   */
  syncsLate?: boolean;
  /** Entries for other sessions, in the same transaction. A session that is gone is passed over. */
  also?: readonly { session: string; events: readonly SessionEvent[] }[];
}

export type Appended =
  /** `entries` leaves out events that `admit` found to be moot, such as a second result for one call. `header` may be a getter. */
  | { kind: "appended"; entries: Entry[]; header: Header }
  /** The first event's key was used before, by the entry at `seq`. Nothing was written. */
  | { kind: "duplicate"; seq: number }
  | { kind: "stale_lease" }
  | { kind: "head_moved" };

export type { Hit, ReadRange };

export interface ListQuery {
  /** Every owner's when left out. */
  owner?: string;
  project?: string;
  /** `top` (the default) leaves sub-agents out. */
  scope?: "top" | "all" | { childrenOf: string };
  /** Only sessions with a run, command or task under way or input waiting, or only those with schedules. */
  having?: "work" | "schedules";
  limit: number;
  cursor?: string;
}

export interface SearchQuery {
  /** Any text. It is never query syntax. */
  text: string;
  /** One owner's sessions, or one session with what it inherited. */
  within: { owner: string } | { session: string };
  limit: number;
}

export interface Lease {
  epoch: number;
  /** The last holder died without releasing it. */
  takenOver: boolean;
  header: Header;
}

/**
 * Sessions' logs and what is derived from them. Every write is durable when it resolves, unless it `syncsLate`. An unknown
 * session throws `not_found`, and a failing disk or database throws `disk_full`, `damaged` or `unavailable`.
 */
export interface Store {
  readonly records: Records;
  /**
   * Starts a log with a `created` event, or with a `forked` event and `from`, the parent's header at the fork point.
   * Throws `conflict` when the id, or the owner's name for it, is taken.
   */
  create(events: readonly SessionEvent[], from?: Header, options?: WriteOptions): Promise<Header>;
  /** All or nothing. Writes the projections of `session/fold/projection.ts` in the same transaction. */
  append(session: string, events: readonly SessionEvent[], options?: AppendOptions): Promise<Appended>;
  /** Validated entries, inherited ones included. */
  read(session: string, range?: ReadRange): Promise<Entry[]>;
  /** The last position at or before `seq` where a fold can start. */
  baseAt(session: string, seq: number): Promise<number>;
  get(session: string): Promise<Listed | undefined>;
  /** The ids of an owner's sessions that `ref` means: an id, else a name, else at most 5 by prefix of the random part. */
  resolve(owner: string, ref: string): Promise<string[]>;
  /** Most recently updated first. */
  list(query: ListQuery): Promise<{ sessions: Listed[]; next: string | null }>;
  /** Catches the index up first. */
  search(query: SearchQuery): Promise<Hit[]>;
  /** The ids of all of an owner's sessions in which `search` may find the text. Catches the index up first. */
  sessionsWith(owner: string, text: string): Promise<string[]>;
  /** The ids of all of an owner's sessions, without sub-agents. It decodes no header. */
  ids(owner: string): Promise<string[]>;
  /** Removes its entries, index and records, apart from the entries that a fork inherits. */
  delete(session: string): Promise<void>;

  /** Undefined while another live process holds it. Every claim raises the epoch. */
  claim(session: string): Promise<Lease | undefined>;
  /** Does nothing with a stale epoch or a deleted session. */
  release(session: string, epoch: number): Promise<void>;
  /** This process's id among those that use the store. */
  processId(): Promise<string>;
  /** A process in words for a person. Undefined once it is dead, by the rule that ends its leases. */
  describeProcess(id: string): Promise<string | undefined>;
  /** Sessions that are due by `now` and that no live process holds, the longest due first, and the next due time. */
  due(now: number): Promise<{ sessions: string[]; nextAt: number | null }>;

  /**
   * A hint that a session's log or lease changed, or that it was deleted. Null means that any may have, because another
   * process wrote. With `head`, the log grew to there and nothing else changed. Watching never keeps the process alive.
   */
  watch(listener: (session: string | null, head?: number) => void): () => void;
  /** Every stored entry once, in batches, those kept only for forks included. For finding what is still referred to. */
  scan(types: readonly EntryType[]): AsyncIterable<Entry[]>;
  /** Leaves no byte of deleted data in the files, and gives the space back. Throws `disk_full` without room for a copy. */
  vacuum(): Promise<void>;
  /** Finishes pending writes. Leases that were not released count as those of a dead holder. */
  close(): Promise<void>;
}
