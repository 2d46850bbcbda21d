import { messageOf } from "../../base/errors.js";
import { compacted } from "../../session/context/compaction.js";
import { extractSummary } from "../../session/context/digest.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { DecisionOf } from "../../session/policy/decision.js";
import type { HeldSession } from "../engine/leased-session.js";
import { toAncestors } from "../log/family.js";
import type { Kit } from "../resources/run-setup.js";
import { summarise, type Written } from "./summariser.js";

async function remember({ engine, header }: HeldSession, facts: readonly string[]): Promise<void> {
  if (facts.length === 0) return;
  try {
    const memory = await import("../../tools/memory-store.js");
    const place = {
      header,
      settings: engine.settings,
      records: engine.store.records,
      sharedMemory: engine.blobs.shared,
    };
    await memory.remember(place, facts.map(engine.mask));
  } catch (error) {
    engine.warn(`Nothing was added to memory: ${messageOf(error)}`);
  }
}

async function askSummariser(
  held: HeldSession,
  kit: Kit,
  decision: DecisionOf<"compact">,
  signal: AbortSignal,
): Promise<Written | undefined> {
  const { engine, header, state } = held;
  const { summaryModel } = engine.settings;
  const model =
    summaryModel && !engine.models.problem(summaryModel) ? await engine.models.get(summaryModel) : kit.model;
  if (!decision.useModel || model.id === "offline") return undefined;
  await held.append([{ type: "compaction_started" }]);
  return summarise(model, {
    previous: state.context.summary,
    cut: decision.cut,
    focus: header.compaction?.focus,
    withMemory: header.tools.includes("memory") && !header.group && !header.spawn,
    signal,
    async onSpent(usage) {
      const spent: SessionEvent[] = [{ type: "spent", usage }];
      await held.append(spent, { also: toAncestors(header, spent) });
    },
    onFailure: (reason) => engine.warn(engine.mask(`The summary is made without a model, because ${reason}`)),
  });
}

/** Replaces earlier turns with a summary. It always succeeds unless it is stopped. */
export async function compact(
  held: HeldSession,
  kit: Kit,
  decision: DecisionOf<"compact">,
  signal: AbortSignal,
): Promise<void> {
  const { engine } = held;
  const { cut } = decision;
  const { base } = held.header;
  const written = await askSummariser(held, kit, decision, signal);
  if (signal.aborted || held.header.base !== base) return;
  await remember(held, written?.facts ?? []);
  const text = written?.summary ?? extractSummary(held.state.context.summary, cut.summarised, cut.summaryTokens);
  const summary = { summary: engine.mask(text), by: written ? "model" : "extract" } as const;
  await held.appendOnState((state) => compacted(state, cut, summary, kit.specs, engine.now()));
}
