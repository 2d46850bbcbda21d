import type { LocalSessions, Makeup } from "../../api/local-sessions.js";
import { findOrCreate, keyOf } from "../../api/named-session.js";
import type { NewMessage, Settlement } from "../../api/requests.js";
import type { Abortable, FollowOptions } from "../../api/sessions.js";
import type { Followed, Message, RunResult, Session } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { allPages } from "../../base/pages.js";

/** `output` is there when the run completed, and the agent declares one. */
export type Result<Output> = Omit<RunResult, "output"> & { output?: Output };

export type SendOptions = Omit<NewMessage, "text">;

/** One session. It is made when first used, and after that it is found again by any process on the same store. */
export interface SessionHandle<Output = unknown> {
  /** Sends a message, and resolves when its run ends or waits for a person. Rejects when the run fails. */
  ask(text: string, options?: SendOptions & Abortable): Promise<Result<Output>>;
  /** Resolves once the message is stored. The run goes on in the background. */
  send(text: string, options?: SendOptions): Promise<{ seq: number }>;
  /** Finishes whatever is under way, such as a run that a crash cut off. Rejects when that run fails. */
  resume(options?: Abortable): Promise<Result<Output>>;
  /** Answers what is pending, and goes on like `resume`. */
  settle(pendingId: string, settlement: Settlement, options?: Abortable): Promise<Result<Output>>;
  cancel(): Promise<Session>;
  /** Stored entries after `after`, a `caught_up` marker, then live entries and deltas. */
  follow<Progress extends boolean = false>(options?: FollowOptions<Progress>): AsyncIterable<Followed<Progress>>;
  /** The whole transcript, oldest first. */
  messages(): Promise<Message[]>;
  get(): Promise<Session>;
}

function unlessFailed(result: RunResult): RunResult {
  if (result.outcome === "failed") throw new PerdureError("failed", result.error ?? "The run failed.");
  return result;
}

export function sessionHandle(
  sessions: LocalSessions,
  reference: string,
  makeup: Makeup,
  defaultAgent?: string,
): SessionHandle {
  const key = keyOf(reference, "session name");
  const get = (): Promise<Session> => findOrCreate(sessions, key, makeup);

  let opening: Promise<string> | undefined;

  function open(): Promise<string> {
    opening ??= sessions.open(key, makeup, defaultAgent);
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
      const pages = await allPages((before?: number) => sessions.messages(id, { limit: 1000, before }));
      return pages.reverse().flatMap(({ messages }) => messages);
    },
    get,
  };
}
