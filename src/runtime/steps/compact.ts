import { messageOf } from "../../base/errors.js";
import { compacted } from "../../session/context/compaction.js";
import { extractSummary } from "../../session/context/digest.js";
import { toAncestors } from "../../session/family.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { State } from "../../session/format/state.js";
import type { DecisionOf } from "../../session/policy/decision.js";
import { notice } from "../../session/policy/decision.js";
import { toolsUse, type Uses } from "../services.js";
import { type Commit, type SessionView, setupOf } from "./step.js";
import { type Summarised, summarise } from "./summariser.js";

type Needs = Uses<"settings" | "store" | "blobs" | "models" | "agents" | "tools" | "effects" | "mask" | "warn" | "now">;

const OFFLINE = "the offline model writes none.";

/** A stopped attempt does not count as a failed one. A person's request stands, unless a cancel has withdrawn it. */
function stopped({ header: { compaction } }: State): SessionEvent[] {
  if (!compaction) return [];
  const request: SessionEvent[] = compaction.requested
    ? [{ type: "compaction_requested", focus: compaction.focus }]
    : [];
  return [{ type: "compaction_skipped" }, ...request];
}

/** Returns the notice that tells people what was added. */
async function remember(services: Needs, { header }: SessionView, facts: readonly string[]): Promise<SessionEvent[]> {
  if (facts.length === 0) return [];
  try {
    const memory = await import("../../tools/memory-store.js");
    const place = {
      header,
      settings: services.settings,
      records: services.store.records,
      sharedMemory: services.blobs.shared,
    };
    const added = await memory.remember(place, facts.map(services.mask));
    return added ? [notice("people", `Added to memory, for all your sessions:\n${added}`)] : [];
  } catch (error) {
    services.warn(`Nothing was added to memory: ${messageOf(error)}`);
    return [];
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
  const whyNotAsked =
    (header.compaction?.attempts ?? 0) > 1
      ? "the process died twice while a model wrote it."
      : "the owner may spend no more today.";

  async function finish({ written, failure = whyNotAsked }: Summarised): Promise<Commit> {
    if (signal.aborted) return { events: stopped };
    if (session.header.base !== header.base) return { events: [] };
    const remembered = await remember(services, session, written?.facts ?? []);
    const text = written?.summary ?? extractSummary(state.context.summary, cut.summarised, cut.summaryTokens);
    const summary = { summary: services.mask(text), by: written ? "model" : "extract" } as const;
    const why = `The summary is made without a model, because ${failure}`;
    const notices: SessionEvent[] = written ? [] : [notice("people", why)];
    if (!written && failure !== OFFLINE) services.warn(services.mask(why));
    return {
      events: (current) =>
        signal.aborted
          ? stopped(current)
          : [...remembered, compacted(current, cut, summary, setup.specs, services.now()), ...notices],
    };
  }

  const { summaryModel } = settings;
  const model = summaryModel && !models.problem(summaryModel) ? await models.get(summaryModel) : setup.model;
  if (model.id === "offline") return finish({ failure: OFFLINE });
  if (!useModel) return finish({});
  if (model !== setup.model) await model.measure?.(true, signal);
  const pieces = summarise(model, {
    previous: state.context.summary,
    cut,
    focus: header.compaction?.focus,
    withMemory: toolsUse(services, header, "memory") && !header.group && !header.spawn,
    signal,
    generate: (request) => effects.model({ header, purpose: "summary", model, request }),
  });

  async function nextPiece(): Promise<Commit> {
    const piece = await pieces.next();
    if (piece.done) return finish(piece.value);
    const events: SessionEvent[] = [{ type: "spent", usage: piece.value }];
    return { events, also: toAncestors(header, events), next: () => [nextPiece()] };
  }
  return { events: [{ type: "compaction_started" }], next: () => [nextPiece()] };
}
