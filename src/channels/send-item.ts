import { z } from "zod";
import { messageOf, PerdureError } from "../base/errors.js";
import { backoff, pause, scoped } from "../base/wait.js";
import { type OutboxItem, outboxKey } from "../session/fold/projection.js";
import type { Part } from "./channel.js";
import { mayReceive, readChat } from "./chats.js";
import { type Context, isOutage } from "./context.js";
import type { Failure } from "./failure.js";
import { partsOf } from "./parts.js";

/** How far an item got. After a restart, sent parts are not repeated and a wait is still honoured. */
const PROGRESS = "outbox-progress";
const Progress = z.object({ sent: z.number(), failures: z.number(), notBefore: z.number() });
type Progress = z.infer<typeof Progress>;

const LONGEST_BACKOFF_MS = 300_000;
/** About a day. A wait that the platform asks for is not counted. */
const MOST_FAILURES = 300;

type Outcome = { kind: "settled"; error?: string } | { kind: "later" };

async function attempt(context: Context, item: OutboxItem, part: Part, index: number): Promise<Failure | undefined> {
  const key = `${outboxKey(item.session, item.seq)}/${index}`;
  try {
    await scoped(context.signal, (signal) => context.channel.send(item.to, part, key, signal));
    return undefined;
  } catch (error) {
    return context.channel.classify(error);
  }
}

async function partsToSend(context: Context, item: OutboxItem): Promise<Part[]> {
  const chat = await readChat(context.admin.records, item.to);
  if (chat && !(await mayReceive(context, chat, item.session))) {
    throw new PerdureError("forbidden", "The chat is no longer paired with this session's owner.");
  }
  return partsOf(context, item, chat?.direct ?? false);
}

async function sendParts(context: Context, item: OutboxItem, from: Progress): Promise<Outcome> {
  const { admin, name, signal, logger } = context;
  const parts = await partsToSend(context, item);
  let progress = from;
  for (const part of parts.slice(progress.sent)) {
    const failure = signal.aborted ? undefined : await attempt(context, item, part, progress.sent);
    if (signal.aborted) return { kind: "later" };
    if (failure?.kind === "permanent" || (failure && progress.failures >= MOST_FAILURES)) {
      return { kind: "settled", error: `${name}: ${failure.reason}` };
    }
    if (failure) {
      const failures = progress.failures + (failure.afterMs === undefined ? 1 : 0);
      const waitMs = failure.afterMs ?? backoff(failures, LONGEST_BACKOFF_MS);
      logger.warn(`A message of ${item.session} waits ${Math.ceil(waitMs / 1000)} s: ${failure.reason}`);
      progress = { sent: progress.sent, failures, notBefore: Date.now() + waitMs };
    } else {
      progress = { sent: progress.sent + 1, failures: 0, notBefore: 0 };
    }
    if (progress.sent === parts.length) break;
    await admin.records.put(PROGRESS, outboxKey(item.session, item.seq), progress, { session: item.session });
    if (failure) return { kind: "later" };
  }
  return { kind: "settled" };
}

/** Sends what is left of an item and settles it, or waits until the next try is due. True once it is settled. */
export async function sendItem(context: Context, item: OutboxItem): Promise<boolean> {
  const { admin, signal } = context;
  const key = outboxKey(item.session, item.seq);
  const stored = await admin.records.get(PROGRESS, key);
  const progress = stored ? Progress.parse(stored.value) : { sent: 0, failures: 0, notBefore: 0 };
  if (progress.notBefore > Date.now()) {
    await pause(progress.notBefore - Date.now(), signal);
    return false;
  }
  const outcome = await sendParts(context, item, progress).catch((error: unknown): Outcome => {
    if (isOutage(error)) throw error;
    return { kind: "settled", error: messageOf(error) };
  });
  if (outcome.kind === "later") return false;
  const { error } = outcome;
  if (error) context.logger.warn(`A message of ${item.session} was not delivered. ${error}`);
  await admin.settle(item, error);
  await admin.records.remove(PROGRESS, key);
  return true;
}
