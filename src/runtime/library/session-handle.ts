import { type CreateSession, Name, type NewMessage, SessionId, type Settlement } from "../../api/requests.js";
import type { Abortable, Sessions } from "../../api/sessions.js";
import type { Message, RunResult, Session, StreamItem } from "../../api/views.js";
import { hasCode, PerdureError } from "../../base/errors.js";
import { validate } from "../../base/validate.js";
import { isMaskOf } from "../../session/format/mask.js";

export type SendOptions = Omit<NewMessage, "text">;

/** One session. It is made when first used, and after that it is found again by any process on the same store. */
export interface SessionHandle {
  /** Sends a message, and resolves when its run ends or waits for a person. Rejects when the run fails. */
  ask(text: string, options?: SendOptions & Abortable): Promise<RunResult>;
  /** Resolves once the message is stored. The run goes on in the background. */
  send(text: string, options?: SendOptions): Promise<{ seq: number }>;
  /** Finishes whatever is under way, such as a run that a crash cut off. Rejects when that run fails. */
  resume(options?: Abortable): Promise<RunResult>;
  /** Answers what is pending, and goes on like `resume`. */
  settle(pendingId: string, settlement: Settlement, options?: Abortable): Promise<RunResult>;
  cancel(): Promise<Session>;
  /** Stored entries after `after`, a `caught_up` marker, then live entries and deltas. */
  follow(options?: { after?: number } & Abortable): AsyncIterable<StreamItem>;
  /** The whole transcript, oldest first. */
  messages(): Promise<Message[]>;
  get(): Promise<Session>;
}

/** What the program says that its agent is. */
export type Agent = Pick<CreateSession, "model" | "tools" | "instructions" | "approve">;

function unlessFailed(result: RunResult): RunResult {
  if (result.outcome === "failed") throw new PerdureError("failed", result.error ?? "The run failed.");
  return result;
}

export function sessionHandle(sessions: Sessions, reference: string, agent: Agent, cwd?: string): SessionHandle {
  const key = SessionId.safeParse(reference).success
    ? { id: reference }
    : { name: validate(Name, reference, "session name") };

  /** A name must match exactly: "42" is not the session whose id happens to begin with 42. */
  async function existing(): Promise<Session | undefined> {
    try {
      const session = await sessions.get(key.id ?? key.name);
      const named = session.name === key.name || (key.name && isMaskOf(session.name, key.name));
      return session.id === key.id || named ? session : undefined;
    } catch (error) {
      if (hasCode(error, "not_found", "invalid")) return undefined;
      throw error;
    }
  }

  async function get(): Promise<Session> {
    try {
      return (await existing()) ?? (await sessions.create({ ...key, ...agent, cwd }));
    } catch (error) {
      const madeMeanwhile = hasCode(error, "conflict") && (await existing());
      if (madeMeanwhile) return madeMeanwhile;
      throw error;
    }
  }

  let opening: Promise<string> | undefined;

  /** The session follows the program: a changed model, tool list or instructions apply from here on. */
  function open(): Promise<string> {
    opening ??= get().then(
      async ({ id }) => (await sessions.update(id, { ...agent, instructions: agent.instructions ?? null, cwd })).id,
    );
    opening.catch(() => {
      opening = undefined;
    });
    return opening;
  }

  async function resume(options?: Abortable): Promise<RunResult> {
    const { id, status } = await sessions.get(await open());
    const result = await sessions.wait(id, options);
    return status === "running" ? unlessFailed(result) : result;
  }

  return {
    async ask(text, { signal, ...options } = {}) {
      const id = await open();
      const { seq } = await sessions.send(id, { text, ...options });
      return unlessFailed(await sessions.wait(id, { input: seq, signal }));
    },
    send: async (text, options) => sessions.send(await open(), { text, ...options }),
    resume,
    async settle(pendingId, settlement, options) {
      await sessions.settle(await open(), pendingId, settlement);
      return unlessFailed(await sessions.wait(await open(), options));
    },
    cancel: async () => sessions.cancel((await get()).id),
    async *follow(options) {
      yield* sessions.follow((await get()).id, options);
    },
    async messages() {
      const { id } = await get();
      const pages = [await sessions.messages(id, { limit: 1000 })];
      for (let before = pages[0]?.next; before; before = pages[0]?.next) {
        pages.unshift(await sessions.messages(id, { limit: 1000, before }));
      }
      return pages.flatMap(({ messages }) => messages);
    },
    get,
  };
}
