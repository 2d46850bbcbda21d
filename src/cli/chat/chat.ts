import { randomUUID } from "node:crypto";
import { optionsOf } from "../../api/question.js";
import type { CreateSession, NewAttachment, NewMessage } from "../../api/requests.js";
import type { Sessions } from "../../api/sessions.js";
import { commandIn, mentionsIn } from "../../api/typed-text.js";
import type { CommandList, Session } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import type { Pending } from "../../session/format/state.js";
import { isWithin } from "../../workspace/snapshots/raw-path.js";
import { createSession } from "../choose-session.js";
import { type Connection, projectDirectory } from "../connect.js";
import { readAttachment } from "../input.js";
import { mentionedHere } from "./local-files.js";
import type { Choice } from "./picker.js";

/** What commands need of the terminal, or of the pipes that stand in for it. */
export interface Surface {
  readonly width: number;
  /** Shows the session in place of the last one. */
  show(session: Session | undefined): Promise<void>;
  print(lines: readonly string[]): void;
  pick<T>(title: string, choices: readonly Choice<T>[]): Promise<T | undefined>;
  /** Hands a text back to be edited. */
  offer(text: string): void;
  askSecret(title: string): Promise<string | undefined>;
  leave(): void;
  /** Opens the runtime again, so that it reads the keys, and comes back to the same session. */
  restart(): void;
}

/** Carries out a command of the chat's own. Returns what to tell the person, if anything. */
export type Run = (chat: Chat, argument: string) => Promise<string | undefined>;

export function current({ id }: Chat): string {
  if (id === undefined) throw new PerdureError("invalid", "There is no conversation yet. Send a message first.");
  return id;
}

const SETTLEMENTS = [
  [/^y(es)?$/i, { allow: true }],
  [/^a(lways)?$/i, { allow: true, always: true }],
  [/^s(andbox)?$/i, { allow: true, sandbox: true }],
  [/^no?$/i, { allow: false }],
] as const;

/** The session that is being talked to. A new one is made only when it is needed, so looking leaves none behind. */
export class Chat {
  readonly sessions: Sessions;
  /** Pasted images, by the words that stand for them in a message. */
  readonly images = new Map<string, NewAttachment>();
  #id: string | undefined;
  #workspace: string | undefined;

  constructor(
    readonly connection: Connection,
    readonly surface: Surface,
  ) {
    this.sessions = connection.sessions;
  }

  get id(): string | undefined {
    return this.#id;
  }

  /** Where a relative path starts on this machine. */
  get directory(): string {
    const { local, settings } = this.connection;
    return (local ? (this.#workspace ?? settings.workspace) : undefined) ?? process.cwd();
  }

  commands(): Promise<CommandList> {
    const { id, sessions, connection } = this;
    return id === undefined ? sessions.commandsIn({ cwd: projectDirectory(connection) }) : sessions.commands(id);
  }

  paths(query: string, limit: number): Promise<string[]> {
    const { id, sessions, connection } = this;
    const cwd = projectDirectory(connection);
    return id === undefined ? sessions.pathsIn({ cwd, query, limit }) : sessions.paths(id, { query, limit });
  }

  async open(session: Session | undefined): Promise<void> {
    await this.surface.show(session);
    this.#id = session?.id;
    this.#workspace = session?.workspace;
  }

  async begin(options?: CreateSession): Promise<string> {
    if (this.#id !== undefined) return this.#id;
    const session = await createSession(this.connection, options);
    await this.open(session);
    return session.id;
  }

  /** `pending` is what the person was being asked when they wrote. Returns the message's place, if it was one. */
  async say(text: string, delivery: "steer" | "queue", pending: Pending | undefined): Promise<number | undefined> {
    const id = await this.begin();
    const word = text.trim();
    const settlement =
      pending?.kind === "approval" && !pending.by && SETTLEMENTS.find(([form]) => form.test(word))?.[1];
    if (settlement) {
      await this.sessions.settle(id, pending.id, settlement);
      return undefined;
    }
    const option = pending?.kind === "question" && /^\d+$/.test(word) && optionsOf(pending)[Number(word) - 1];
    const message = option ? { text: option } : await this.#messageFor(id, text);
    return (await this.sessions.send(id, { ...message, delivery, key: randomUUID() })).seq;
  }

  /** Only what the person typed can name a file outside the workspace, and never a project's command. */
  async #messageFor(id: string, typed: string): Promise<NewMessage> {
    const { directory, connection } = this;
    const isPlain = !commandIn(typed) && mentionsIn(typed).length === 0;
    const { text, attachments } = isPlain
      ? { text: typed, attachments: [] }
      : await this.sessions.expand(id, { text: typed });
    const outside = mentionedHere(typed, directory).filter((file) => !connection.local || !isWithin(directory, file));
    const read = await Promise.all(outside.map((file) => readAttachment(file, connection.settings.limits)));
    const all = [
      ...attachments,
      // A fork sees its own files at its parent's path, so the runtime may have attached one already.
      ...read.filter(
        ({ name, data }) => !attachments.some((other) => other.data === data && other.name.endsWith(name ?? "")),
      ),
      ...[...this.images].flatMap(([words, image]) => (typed.includes(words) ? [image] : [])),
    ];
    return { text, attachments: all.length > 0 ? all : undefined };
  }
}
