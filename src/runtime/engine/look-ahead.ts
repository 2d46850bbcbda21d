// What the driver needs to decide the next step before the last one's commit is written.

import { merged } from "../../base/merged.js";
import { foldContext } from "../../session/fold/context.js";
import { project } from "../../session/fold/projection.js";
import { findCall, parseCallId } from "../../session/format/calls.js";
import type { CallPart } from "../../session/format/content.js";
import type { SessionEvent } from "../../session/format/events.js";
import { withoutIdleReviews } from "../../session/policy/decide-calls.js";
import type { Commit, FixedCommit, SessionView } from "../steps/step.js";

/** The session as it would be with `events` in its log. */
export function viewAfter(session: SessionView, events: readonly SessionEvent[], now: number): SessionView {
  const { id, resources, setup, justWoke, signal } = session;
  const { head } = session.header;
  const { header, entries } = project(session.header, events, now);
  const context = entries.reduce(foldContext, session.state.context);
  const exactCall = (call: string): CallPart | undefined =>
    parseCallId(call).reply > head ? findCall(context, call) : session.exactCall(call);
  return { id, resources, setup, justWoke, signal, state: { header, context }, header, exactCall };
}

/** Whether the commit has events, and they hold for any state. */
export function isFixed(commit: Commit): commit is FixedCommit {
  return typeof commit.events !== "function" && commit.events.length > 0;
}

export function join(first: FixedCommit, second: FixedCommit): FixedCommit {
  return merged(second, {
    events: withoutIdleReviews([...first.events, ...second.events]),
    syncsLate: first.syncsLate && second.syncsLate,
    also: [...(first.also ?? []), ...(second.also ?? [])],
    wake: [...(first.wake ?? []), ...(second.wake ?? [])],
  });
}

/** Several times what a review takes when its hooks wait for nothing. */
const MOST_MICROTASKS = 200;

/** Undefined when `work` waits for I/O or a timer, or fails. It sets no timer, which would cost more than most hooks do. */
export async function ifImmediate<T>(work: Promise<T>): Promise<T | undefined> {
  let result: T | undefined;
  work.then((value) => (result = value)).catch(() => {});
  for (let left = MOST_MICROTASKS; left > 0 && result === undefined; left--) await undefined;
  return result;
}
