import { messageOf } from "../base/errors.js";
import { pause } from "../base/wait.js";
import { type OutboxItem, outboxKey } from "../session/fold/projection.js";
import { chatKey } from "./chats.js";
import type { Context } from "./context.js";
import { sendItem } from "./send-item.js";

/** Hints can be missed, so the whole outbox is also read this often. */
const SWEEP_MS = 15_000;
const OUTAGE_PAUSE_MS = 1000;

type Lane = Map<string, OutboxItem>;

/** Within a session the log gives the order. Between a chat's sessions, time does. */
function nextIn(lane: Lane): OutboxItem | undefined {
  const firsts = new Map<string, OutboxItem>();
  for (const item of lane.values()) {
    if (item.seq < (firsts.get(item.session)?.seq ?? Infinity)) firsts.set(item.session, item);
  }
  return [...firsts.values()].sort((a, b) => a.at - b.at)[0];
}

/** Sends one channel's share of the outbox. Each chat has its own lane, so one that must wait holds up no other. */
export class Relay {
  readonly #context: Context;
  readonly #lanes = new Map<string, Lane>();
  /** The sessions whose items are to be read. Null stands for all. */
  readonly #changed = new Set<string | null>();
  #reading = false;

  constructor(context: Context) {
    this.#context = context;
  }

  async run(): Promise<void> {
    const { admin, signal } = this.#context;
    const unwatch = admin.watch((session) => this.#notice(session));
    while (!signal.aborted) {
      this.#notice(null);
      await pause(SWEEP_MS, signal);
    }
    unwatch();
  }

  #notice(session: string | null): void {
    this.#changed.add(session);
    if (this.#reading) return;
    this.#reading = true;
    this.#context.background.add(this.#read());
  }

  async #read(): Promise<void> {
    const { admin, name, signal } = this.#context;
    for (const session of this.#changed) {
      if (signal.aborted) break;
      this.#changed.delete(session);
      try {
        for (const item of await admin.outbox(session)) if (item.to.channel === name) this.#enqueue(item);
      } catch (error) {
        this.#changed.add(session);
        await this.#sitOut(error);
      }
    }
    this.#reading = false;
  }

  #enqueue(item: OutboxItem): void {
    const chat = chatKey(item.to);
    const lane: Lane = this.#lanes.get(chat) ?? new Map();
    lane.set(outboxKey(item.session, item.seq), item);
    if (this.#lanes.has(chat)) return;
    this.#lanes.set(chat, lane);
    this.#context.background.add(this.#drain(chat, lane));
  }

  async #drain(chat: string, lane: Lane): Promise<void> {
    const { admin, signal } = this.#context;
    // The rest of the batch that is being read may hold an earlier item.
    await Promise.resolve();
    for (let item = nextIn(lane); item && !signal.aborted; item = nextIn(lane)) {
      const key = outboxKey(item.session, item.seq);
      try {
        // It may have been settled since it was listed, or deleted with its session.
        if (!(await admin.isInOutbox(item)) || (await sendItem(this.#context, item))) lane.delete(key);
      } catch (error) {
        await this.#sitOut(error);
      }
    }
    this.#lanes.delete(chat);
  }

  async #sitOut(error: unknown): Promise<void> {
    const { logger, signal } = this.#context;
    if (!signal.aborted) logger.warn(`Outgoing messages wait: ${messageOf(error)}`);
    await pause(OUTAGE_PAUSE_MS, signal);
  }
}
