import { messageOf } from "../../base/errors.js";
import type { EventOf } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import { operationStopped } from "../../session/policy/decide-operation.js";
import type { Engine } from "../engine/engine.js";
import { listingOf } from "../services.js";
import type { ExclusiveSession } from "../steps/step.js";
import { isAtWork } from "./checks.js";
import { until } from "./until.js";

// Work outside any run: `exec`, a rewind of files, an apply.

/**
 * Holds the session, stores the command unless `check` throws, and then does `work`, which must append the entry that
 * ends it. `tip` is the last entry before the command. Input that comes meanwhile is queued.
 */
export function asCommand<T>(
  { scheduler }: Engine,
  id: string,
  started: Omit<EventOf<"exec_started">, "type">,
  check: (header: Header) => void,
  work: (session: ExclusiveSession, tip: number) => Promise<T>,
): Promise<T> {
  return scheduler.hold(id, async (session) => {
    const tip = session.header.head;
    await session.commit({
      events: ({ header }) => {
        check(header);
        return [{ type: "exec_started", ...started }];
      },
    });
    try {
      return await work(session, tip);
    } catch (error) {
      await session.commit({ events: [operationStopped(session.header, messageOf(error))] });
      throw error;
    }
  });
}

/** For a session that was woken only for an operation. */
export async function sleepIfAtRest({ scheduler }: Engine, session: string): Promise<void> {
  const awake = scheduler.held(session);
  if (awake && !isAtWork(awake.header)) await scheduler.sleep(session, "when_idle");
}

/**
 * The header once a command whose process died has been finished or reported. A rewind or an apply is waited for
 * even while it is held, since its holder may be the one that is finishing it.
 */
export async function afterCutOffCommand(engine: Engine, header: Header): Promise<Header> {
  if (header.exec === undefined) return header;
  if (!header.operation && (await listingOf(engine, header.id)).held) return header;
  return until(engine, header.id, ({ exec }) => exec === undefined);
}
