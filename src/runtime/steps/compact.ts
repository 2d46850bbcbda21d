import { messageOf } from "../../base/errors.js";
import { compacted } from "../../session/context/compaction.js";
import { extractSummary } from "../../session/context/digest.js";
import { toAncestors } from "../../session/family.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { DecisionOf } from "../../session/policy/decision.js";
import { toolsUse, type Uses } from "../services.js";
import { type Commit, type SessionView, setupOf } from "./step.js";
import { summarise, type Written } from "./summariser.js";

type Needs = Uses<"settings" | "store" | "blobs" | "models" | "agents" | "tools" | "effects" | "mask" | "warn" | "now">;

async function remember(services: Needs, { header }: SessionView, facts: readonly string[]): Promise<void> {
  if (facts.length === 0) return;
  try {
    const memory = await import("../../tools/memory-store.js");
    const place = {
      header,
      settings: services.settings,
      records: services.store.records,
      sharedMemory: services.blobs.shared,
    };
    await memory.remember(place, facts.map(services.mask));
  } catch (error) {
    services.warn(`Nothing was added to memory: ${messageOf(error)}`);
  }
}

/** Replaces earlier turns with a summary. It always succeeds unless it is stopped. */
export async function compact(
  services: Needs,
  session: SessionView,
  { cut, useModel }: DecisionOf<"compact">,
): Promise<Commit> {
  const { header, state, signal } = session;
  const { models, settings, effects } = services;
  const setup = setupOf(session);

  async function finish(written: Written | undefined): Promise<Commit> {
    if (signal.aborted || session.header.base !== header.base) return { events: [] };
    await remember(services, session, written?.facts ?? []);
    const text = written?.summary ?? extractSummary(state.context.summary, cut.summarised, cut.summaryTokens);
    const summary = { summary: services.mask(text), by: written ? "model" : "extract" } as const;
    return { events: (current) => [compacted(current, cut, summary, setup.specs, services.now())] };
  }

  const { summaryModel } = settings;
  const model = summaryModel && !models.problem(summaryModel) ? await models.get(summaryModel) : setup.model;
  if (!useModel || model.id === "offline") return finish(undefined);
  if (model !== setup.model) await model.measure?.(true, signal);
  const pieces = summarise(model, {
    previous: state.context.summary,
    cut,
    focus: header.compaction?.focus,
    withMemory: toolsUse(services, header, "memory") && !header.group && !header.spawn,
    signal,
    generate: (request) => effects.model({ header, purpose: "summary", model, request }),
    onFailure: (reason) => services.warn(`The summary is made without a model, because ${reason}`),
  });

  async function nextPiece(): Promise<Commit> {
    const piece = await pieces.next();
    if (piece.done) return finish(piece.value);
    const events: SessionEvent[] = [{ type: "spent", usage: piece.value }];
    return { events, also: toAncestors(header, events), next: () => [nextPiece()] };
  }
  return { events: [{ type: "compaction_started" }], next: () => [nextPiece()] };
}
