import type { JsonObject, ToolSpec } from "../session/format/content.js";
import type { Entry, EntryOf, EntryType } from "../session/format/events.js";
import type { Completions } from "./completion.js";
import type { SessionKey } from "./named-session.js";
import type { CreateSession, NewAttachment, NewMessage } from "./requests.js";
import type { SessionChange, Sessions } from "./sessions.js";
import type { Session } from "./views.js";

export interface ReadRange {
  /** Both bounds are exclusive. */
  after?: number;
  before?: number;
  limit?: number;
  newestFirst?: boolean;
  types?: readonly EntryType[];
}

/** A message that was exchanged elsewhere. A `notice` is neither the user's nor the assistant's. */
export interface PastMessage {
  role: "user" | "assistant" | "notice";
  text: string;
  attachments?: NewAttachment[];
}

/** Changes to one session, which are stored in this order, all or nothing. */
export interface Batch {
  /** The caller's own record, which the agent ignores. It becomes the entry just after the session's `head`. */
  annotation?: { topic: string; data: JsonObject };
  /** `callerTools` are run by the caller. A call of one makes the run wait, across restarts, for its output. */
  configure?: { model?: string; instructions?: string | null; callerTools?: ToolSpec[] };
  /** It starts no run. A user's or an assistant's message is refused while the session is at work. */
  history: PastMessage[];
  approvals?: { id: string; allow: boolean; reason?: string }[];
  message?: NewMessage;
  outputs?: { call: string; text: string }[];
  /** Whether it counts as a request against the owner's limits. */
  charge?: boolean;
}

/** What a program says of a session: its agent, or else its model, tools and instructions. */
export type Makeup = Pick<CreateSession, "agent" | "model" | "tools" | "instructions" | "approve" | "cwd">;

/** `Sessions`, and what has no HTTP route of its own. */
export interface LocalSessions extends Sessions, Completions {
  /** Changes to the list of sessions, until the signal aborts. */
  changes(signal: AbortSignal): AsyncIterable<SessionChange>;
  /**
   * Finds or makes the session, gives it what the program now says of it, and returns its id. It has no route, so that
   * an owner can't leave an agent's hooks behind.
   */
  open(key: SessionKey, makeup: Makeup, defaultAgent?: string): Promise<string>;
  /** The inputs that are stored, and wait for their turn. */
  inbox(session: string): Promise<EntryOf<"input">[]>;
  entries(session: string, range: ReadRange): Promise<Entry[]>;
  /**
   * Stores the batch that `prepare` makes for the session as it is, and calls it again if the log grew meanwhile.
   * Returns the new entries, which are none when `prepare` gives no batch.
   */
  submit(session: string, prepare: (session: Session) => Promise<Batch | undefined>): Promise<Entry[]>;
}
