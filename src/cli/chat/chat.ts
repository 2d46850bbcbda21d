import { randomUUID } from "node:crypto";
import { optionsOf } from "../../api/question.js";
import type { CreateSession } from "../../api/requests.js";
import type { Sessions } from "../../api/sessions.js";
import type { Session } from "../../api/views.js";
import type { Pending } from "../../session/format/state.js";
import { createSession } from "../choose-session.js";
import type { Connection } from "../connect.js";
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
  leave(): void;
}

const SETTLEMENTS = [
  [/^y(es)?$/i, { allow: true }],
  [/^a(lways)?$/i, { allow: true, always: true }],
  [/^s(andbox)?$/i, { allow: true, sandbox: true }],
  [/^no?$/i, { allow: false }],
] as const;

/** The session that is being talked to. A new one is made only when it is needed, so looking leaves none behind. */
export class Chat {
  readonly connection: Connection;
  readonly sessions: Sessions;
  readonly surface: Surface;
  #id: string | undefined;

  constructor(connection: Connection, surface: Surface) {
    this.connection = connection;
    this.sessions = connection.sessions;
    this.surface = surface;
  }

  get id(): string | undefined {
    return this.#id;
  }

  async open(session: Session | undefined): Promise<void> {
    await this.surface.show(session);
    this.#id = session?.id;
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
    return (await this.sessions.send(id, { text: option || text, delivery, key: randomUUID() })).seq;
  }
}
