import { holderOf } from "../../api/holder.js";
import { PerdureError } from "../../base/errors.js";
import { waitNotice } from "../../base/wait.js";
import { Wakeup } from "../../base/wakeup.js";
import { awaitedChildren } from "../../session/family.js";
import type { Header } from "../../session/format/state.js";
import { dueAt } from "../../session/policy/status.js";
import { isSuspended } from "../../session/policy/waits.js";
import type { Engine } from "../engine/engine.js";
import { whyStuck } from "../engine/runnable.js";
import { stopping } from "../engine/scheduler.js";
import { listingOf } from "../services.js";

/** A holder that dies writes nothing, so only looking again finds out. */
const LOOK_AGAIN_MS = 500;
/** How many looks another runtime gets to claim a session that this one can't run. */
const LOOKS_FOR_OTHERS = 3;

/** Wakes the session, or the sub-agents that it waits for, if nobody is running them. Returns why it can't, and throws a fault. */
async function keepRunning(engine: Engine, session: string): Promise<string | undefined> {
  const listed = await engine.store.get(session);
  if (!listed) return undefined;
  const { header, held } = listed;
  let ofChild: string | undefined;
  for (const child of awaitedChildren(header)) {
    const fault = engine.scheduler.faultOf(child);
    if (fault && !header.run?.stopping) throw fault;
    ofChild = (await keepRunning(engine, child)) ?? ofChild;
  }
  const due = dueAt(header);
  // With no waker, only a driver keeps the timer of a run's next try.
  const rests = !header.run || header.run.calls.some(isSuspended) || (engine.serve && !!header.run.outage);
  const canWait = due === null || (due > engine.now() && rests);
  if (held || canWait) return header.run?.stopping ? undefined : ofChild;
  engine.scheduler.wake(session);
  return header.run?.stopping ? undefined : whyStuck(engine, header);
}

/** Keeps the session running until `isDone` holds, whichever process ends up running it. */
export async function until(
  engine: Engine,
  session: string,
  isDone: (header: Header) => boolean,
  signal?: AbortSignal,
): Promise<Header> {
  const { scheduler, live } = engine;
  const wakeup = new Wakeup();
  const waiting = waitNotice(engine.warn);
  const isUnderWayHere = (): boolean => {
    const here = scheduler.held(session);
    return here !== undefined && !isDone(here.header);
  };
  const [began, runBefore] = [engine.now(), scheduler.held(session)?.lastRun];
  /** The end of a run that was written here since then has every earlier entry before it, so it needs no read. */
  const justEnded = (): Header | undefined => {
    const { header, lastRun } = scheduler.held(session) ?? {};
    if (!lastRun || lastRun === runBefore) return undefined;
    return lastRun.ending.seq === header?.head && lastRun.ending.at > began ? header : undefined;
  };
  const stopListening = live.listen(session, { changed: () => isUnderWayHere() || wakeup.notify() });
  signal?.addEventListener("abort", wakeup.notify);
  try {
    for (let looks = 0, quiet = false; ; quiet = !(await wakeup.wait(LOOK_AGAIN_MS, { keepAlive: true }))) {
      signal?.throwIfAborted();
      if (scheduler.closed && !scheduler.held(session)) throw stopping();
      // The copy in memory may be a moment behind what another process acknowledged.
      if (!quiet && isUnderWayHere()) continue;
      const ended = justEnded();
      if (ended && isDone(ended)) return ended;
      const { header, heldBy } = await listingOf(engine, session);
      if (isDone(header)) return header;
      // A gateway's log is not where the person looks. Its callers find the holder in the session's view.
      if (heldBy && !engine.serve) waiting(holderOf(header, heldBy));
      const fault = scheduler.faultOf(session);
      if (fault) throw fault;
      if (looks > 0 && !quiet) continue;
      const obstacle = await keepRunning(engine, session);
      looks = obstacle === undefined ? 0 : looks + 1;
      if (looks > LOOKS_FOR_OTHERS)
        throw new PerdureError("unavailable", `The work is stored, but can't run here. ${obstacle}`);
    }
  } finally {
    stopListening();
    signal?.removeEventListener("abort", wakeup.notify);
  }
}
