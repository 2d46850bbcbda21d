import type { Context, Item } from "../format/state.js";

// A provider goes on refusing for as long as the refused turn is in the request, so that turn leaves the context.

const RESULT_LEFT_OUT = "This result is left out, because the provider refused the request that held it.";
const TURN_LEFT_OUT = "The provider refused a request here, so what led to it is left out.";

/** Where the refused part begins: after the last reply, or at that reply's input if leaving out its results did not help. */
export function refusedFrom({ items }: Context): number {
  const reply = items.findLast((item) => item.kind === "reply");
  if (!reply) return 0;
  if (!reply.results.some((result) => result?.output === RESULT_LEFT_OUT)) return reply.seq + 1;
  return items.findLast(({ kind, seq }) => kind === "input" && seq < reply.seq)?.seq ?? 0;
}

export function withoutRefused(context: Context, from: number, seq: number): Context {
  const kept = context.items.flatMap((item): Item[] => {
    if (item.seq >= from) return [];
    if (item.kind !== "reply" || item.seq !== from - 1) return [item];
    const results = item.results.map(
      (result) => result && { seq: result.seq, status: result.status, output: RESULT_LEFT_OUT },
    );
    return [{ ...item, results }];
  });
  // A notice that is left out may have held a change of the briefing.
  const briefing = context.briefing && { front: context.briefing.latest, latest: context.briefing.latest };
  return { ...context, items: [...kept, { kind: "notice", seq, text: TURN_LEFT_OUT }], briefing, measured: null };
}
