import { PerdureError } from "../../base/errors.js";
import type { Model } from "../../model/model.js";
import type { SessionEvent } from "../../session/format/events.js";
import { BRIEFING_SECTIONS } from "../../session/format/state.js";
import type { Workspace } from "../../workspace/workspace.js";
import type { HeldSession } from "../engine/leased-session.js";
import { costLimitOf } from "../engine/runtime-state.js";
import { briefingOf, MCP_PREFIX, specsOf, toolsOf } from "../resources/run-setup.js";
import { usesWorkspace } from "../resources/session-resources.js";

/** A session whose directory is gone can still talk. Its tools say what is wrong. */
async function workspaceIfAny(held: HeldSession, warnings: string[]): Promise<Workspace | undefined> {
  if (!usesWorkspace(held.header)) return undefined;
  try {
    return await held.resources.workspace();
  } catch (error) {
    if (!(error instanceof PerdureError) || (error.code !== "not_found" && error.code !== "forbidden")) throw error;
    warnings.push(error.message);
    return undefined;
  }
}

function priceWarnings({ engine, header }: HeldSession, model: Model): string[] {
  if (model.priced || costLimitOf(engine, header) === undefined) return [];
  return [`No price is known for ${model.id}, so the cost limit can't stop it.`];
}

/** Loads the model and tools, opens the workspace, and tells the model what has changed around it. */
export async function prepare(held: HeldSession): Promise<void> {
  const { engine, state, resources } = held;
  const model = await engine.models.get(state.header.model);
  const warnings = priceWarnings(held, model);
  const workspace = await workspaceIfAny(held, warnings);
  const mcp = state.header.tools.some((name) => name.startsWith(MCP_PREFIX)) ? await resources.mcp() : undefined;
  const tools = toolsOf(engine, state, mcp?.tools ?? []);
  const { briefing, warnings: unreadable } = await briefingOf(engine, state, model, workspace);

  const events: SessionEvent[] = [];
  const known = state.context.briefing?.latest;
  if (BRIEFING_SECTIONS.some((section) => briefing[section] !== known?.[section])) {
    events.push({ type: "briefed", briefing });
  }
  const notes = resources.wakeNotes.splice(0);
  if (notes.length > 0) events.push({ type: "notice", audience: "both", text: engine.mask(notes.join("\n")) });
  const warned = held.kit?.warned ?? new Set();
  for (const warning of [...warnings, ...unreadable, ...(mcp?.warnings ?? [])].map(engine.mask)) {
    if (warned.has(warning)) continue;
    warned.add(warning);
    engine.warn(warning);
    // A gateway's own warnings go to its log, which the session's owner does not read.
    if (engine.serve) events.push({ type: "notice", audience: "people", text: warning });
  }
  if (events.length > 0) await held.append(events);
  held.kit = {
    madeFor: state,
    model,
    tools,
    specs: specsOf(state, tools),
    media: held.kit?.media ?? new Map(),
    warned,
  };
  held.checkpointed = false;
}
