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
  const verdict = (part && begun.get(part)) ?? verdictOn(services, session, call);
  if (part) begun.set(part, verdict);
  const { events = [], ...given } = await verdict;
  return [{ type: "call_reviewed", call, verdict: given }, ...events];
}

/** Gets the hooks' verdict on calls, before any approval. A review that is stopped stores nothing. */
export async function review(services: Needs, session: SessionView, calls: readonly string[]): Promise<Commit> {
  const { signal } = session;
  if (signal.aborted) return { events: [] };
  const reviewing = Promise.all(calls.map((call) => reviewed(services, session, call))).then((all) => all.flat());
  const events = await new Promise<SessionEvent[]>((resolve, reject) => {
    const stop = (): void => resolve([]);
    signal.addEventListener("abort", stop);
    reviewing.then(resolve, reject).finally(() => signal.removeEventListener("abort", stop));
  });
  return { events, syncsLate: events.every(({ type }) => type === "call_reviewed") };
}
