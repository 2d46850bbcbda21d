import { messageOf } from "../base/errors.js";
import { backoff, pause, scoped } from "../base/wait.js";
import { Background } from "./background.js";
import type { Context } from "./context.js";
import { openInbox } from "./inbox.js";
import { whileHolding } from "./lease.js";
import { sendOutbox } from "./outbox.js";

const LONGEST_BACKOFF_MS = 120_000;
/** A connection that lasted this long did not fail: platforms renew them routinely. */
const STEADY_MS = 60_000;

async function stayConnected(context: Context): Promise<void> {
  const { channel, signal, logger } = context;
  const receive = openInbox(context);
  let failures = 0;
  while (!signal.aborted) {
    const began = performance.now();
    try {
      await scoped(signal, (listening) => channel.listen(receive, listening));
    } catch (error) {
      if (signal.aborted) return;
      failures = performance.now() - began > STEADY_MS ? 0 : failures + 1;
      const failure = channel.classify(error);
      const waitMs = (failure.kind === "transient" && failure.afterMs) || backoff(failures, LONGEST_BACKOFF_MS);
      logger[failures > 0 ? "warn" : "info"](`Connecting again in ${Math.ceil(waitMs / 1000)} s: ${failure.reason}`);
      await pause(waitMs, signal);
    }
  }
}

/** Receives and sends for one channel whenever this process holds its lease, until the signal fires. */
export async function runChannel(shared: Omit<Context, "background">): Promise<void> {
  const { admin, settings, name, logger, signal } = shared;
  const report = (error: unknown): void => logger.warn(messageOf(error));
  const lease = { records: admin.records, name, ms: settings.leaseMs, signal, report };
  await whileHolding(lease, async (held) => {
    const background = new Background((error) => void (held.aborted || report(error)));
    const context = { ...shared, signal: held, background };
    await Promise.all([stayConnected(context), sendOutbox(context)]);
    await background.drain();
    if (!signal.aborted) logger.warn("The connection's lease was lost. Waiting to take it again.");
  });
}
