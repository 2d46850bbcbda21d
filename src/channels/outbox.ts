import { messageOf } from "../base/errors.js";
import { pause } from "../base/wait.js";
import { type OutboxItem, outboxKey } from "../session/fold/projection.js";
import { chatKey } from "../session/format/schedule.js";
import type { Context } from "./context.js";
import { sendItem } from "./send-item.js";

/** A change notification can be missed, so the whole outbox is also read this often. */
const SWEEP_MS = 15_000;
const OUTAGE_PAUSE_MS = 1000;

/** One chat's unsent items, by their outbox key. */
type Queue = Map<string, OutboxItem>;

/** Items of one session go in log order. Between a chat's sessions, the oldest goes first. */
function nextIn(queue: Queue): OutboxItem | undefined {
  const firsts = new Map<string, OutboxItem>();
  for (const item of queue.values()) {
    if (item.seq < (firsts.get(item.session)?.seq ?? Infinity)) firsts.set(item.session, item);
  }
  return [...firsts.values()].sort((a, b) => a.at - b.at)[0];
}

/** Sends one channel's items until the signal fires. Each chat has a queue, so a rate-limited one delays no other. */
export async function sendOutbox(context: Context): Promise<void> {
  const { admin, name, signal, logger, background } = context;
  const queues = new Map<string, Queue>();
  /** The sessions whose items must be read again. Null stands for all. */
  const changed = new Set<string | null>();
  let reading = false;

  async function pauseAfter(error: unknown): Promise<void> {
    if (!signal.aborted) logger.warn(`Outgoing messages wait: ${messageOf(error)}`);
    await pause(OUTAGE_PAUSE_MS, signal);
  }

  async function drain(chat: string, queue: Queue): Promise<void> {
    // Let `readChanged` enqueue the rest of its batch, which may hold an earlier item.
    await Promise.resolve();
    for (let item = nextIn(queue); item && !signal.aborted; item = nextIn(queue)) {
      try {
        // The item may have been settled since it was listed, or deleted with its session.
        const done = !(await admin.isInOutbox(item)) || (await sendItem(context, item));
        if (done) queue.delete(outboxKey(item.session, item.seq));
      } catch (error) {
        await pauseAfter(error);
      }
    }
    queues.delete(chat);
  }

  function enqueue(item: OutboxItem): void {
    const chat = chatKey(item.to);
    const queue: Queue = queues.get(chat) ?? new Map();
    queue.set(outboxKey(item.session, item.seq), item);
    if (queues.has(chat)) return;
    queues.set(chat, queue);
    background.add(drain(chat, queue));
  }

  async function readChanged(): Promise<void> {
    reading = true;
    for (const session of changed) {
      if (signal.aborted) break;
      changed.delete(session);
      try {
        for (const item of await admin.outbox(session)) if (item.to.channel === name) enqueue(item);
      } catch (error) {
        changed.add(session);
        await pauseAfter(error);
      }
    }
    reading = false;
  }

  function onChange(session: string | null): void {
    changed.add(session);
    if (!reading) background.add(readChanged());
  }

  const unwatch = admin.watch(onChange);
  while (!signal.aborted) {
    onChange(null);
    await pause(SWEEP_MS, signal);
  }
  unwatch();
}
