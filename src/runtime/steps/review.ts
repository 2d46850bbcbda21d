import { settlesWithin } from "../../base/wait.js";
import { findCall } from "../../session/format/calls.js";
import type { CallPart } from "../../session/format/content.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { Review } from "../effects.js";
import type { Uses } from "../services.js";
import { parseCall } from "./plan.js";
import type { Commit, SessionView } from "./step.js";
import { contextOf, type ToolNeeds } from "./tool-context.js";

type Needs = ToolNeeds & Uses<"effects">;

/** The driver may begin a review while it looks ahead, and store it later. The hook is still called once. */
const begun = new WeakMap<CallPart, Promise<Review>>();

async function verdictOn(services: Needs, session: SessionView, id: string): Promise<Review> {
  const parsed = await parseCall(session, id);
  if ("error" in parsed) return { kind: "deny", reason: parsed.error };
  return services.effects.review({ tool: parsed.tool, args: parsed.args, context: contextOf(services, session, id) });
}

async function reviewed(services: Needs, session: SessionView, call: string): Promise<SessionEvent[]> {
  const part = session.exactCall(call) ?? findCall(session.state.context, call);
  const earlier = part && begun.get(part);
  // It was begun with the signal of an earlier step, so this step's would not end it.
  if (earlier && !(await settlesWithin(earlier, Infinity, session.signal))) return [];
  const verdict = earlier ?? verdictOn(services, session, call);
  if (part) begun.set(part, verdict);
  const { events = [], kind, reason } = await verdict;
  return [{ type: "call_reviewed", call, verdict: { kind, reason } }, ...events];
}

/** Gets the hooks' verdict on calls, before any approval. A review that is stopped stores nothing. */
export async function review(services: Needs, session: SessionView, calls: readonly string[]): Promise<Commit> {
  const { signal } = session;
  const events = signal.aborted
    ? []
    : (await Promise.all(calls.map((call) => reviewed(services, session, call)))).flat();
  if (signal.aborted) return { events: [] };
  return { events, syncsLate: events.every(({ type }) => type === "call_reviewed") };
}
