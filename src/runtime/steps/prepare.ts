import { hasCode } from "../../base/errors.js";
import type { ToolSpec } from "../../session/format/content.js";
import type { SessionEvent } from "../../session/format/events.js";
import { BRIEFING_SECTIONS, type Header } from "../../session/format/state.js";
import { modelOf } from "../../session/policy/outage.js";
import { costLimitOf } from "../../session/policy/permissions.js";
import type { ProjectSettings } from "../../tools/project-settings/index.js";
import type { Workspace } from "../../workspace/workspace.js";
import { agentOf } from "../agents/agent.js";
import { loadContext } from "../agents/context.js";
import { redeployment } from "../agents/deployed.js";
import { briefingOf, MCP_PREFIX, mayUseMcp, specsOf, toolsOf } from "../resources/run-setup.js";
import { usesWorkspace } from "../resources/session-resources.js";
import type { Uses } from "../services.js";
import type { Commit, SessionView } from "./step.js";
import { noticeOfNotes, warnOnce } from "./warnings.js";

/** A session whose directory is gone can still talk. Its tools say what is wrong. */
async function openWorkspace({ resources }: SessionView, warnings: string[]): Promise<Workspace | undefined> {
  try {
    return await resources.workspace();
  } catch (error) {
    if (!hasCode(error, "not_found", "forbidden")) throw error;
    warnings.push(error.message);
    return undefined;
  }
}

async function projectSettingsOf(
  { settings, store }: Uses<"settings" | "store">,
  header: Header,
  workspace: Workspace | undefined,
): Promise<{ project?: ProjectSettings; warnings: string[] }> {
  if (!workspace) return { warnings: [] };
  const { loadProjectSettings } = await import("../../tools/project-settings/index.js");
  return loadProjectSettings({ header, settings, records: store.records, workspace });
}

/** Loads the model and tools, opens the workspace, and tells the model what has changed around it. */
export async function prepare(
  services: Uses<
    "agents" | "defaultModel" | "models" | "tools" | "settings" | "store" | "blobs" | "serve" | "mask" | "warn"
  >,
  session: SessionView,
): Promise<Commit> {
  const { state, resources } = session;
  const redeployed = redeployment(services, state.header);
  if (redeployed) return { events: [redeployed] };
  const loaded = await loadContext(services, state.header, session.signal);
  if (!loaded) return { events: [] };
  const model = await services.models.get(modelOf(state.header), state.header.reasoning);
  const unpriced = !model.priced && costLimitOf(state.header, services.settings.maxCost) !== undefined;
  const warnings = unpriced
    ? [`No price is known for ${model.id}, so the cost limit can't stop it. Set one in PERDURE_PRICES.`]
    : [];
  const tooSmall = await model.measure?.(true, session.signal);
  if (tooSmall) warnings.push(tooSmall);
  const { fallbackModel } = services.settings;
  const noFallback = fallbackModel && services.models.problem(fallbackModel);
  if (noFallback) warnings.push(`PERDURE_FALLBACK_MODEL can't take over in an outage. ${noFallback}`);
  const workspace = (await usesWorkspace(services, state.header)) ? await openWorkspace(session, warnings) : undefined;
  const mcp = state.header.tools.some((name) => name.startsWith(MCP_PREFIX)) ? await resources.mcp() : undefined;
  const offer = mcp?.servers.length
    ? (await import("../../tools/mcp/offer.js")).offerOf(mcp, (tool) => mayUseMcp(state.header, tool), model)
    : undefined;
  const tools = toolsOf(services, state, offer?.tools ?? [], workspace?.confined === true);
  const fixed = [...tools.values()].some(({ onDemand }) => onDemand) ? undefined : specsOf(state, tools);
  const { briefing, warnings: unreadable } = await briefingOf(services, state, model, workspace, offer?.instructions);
  const { project, warnings: unheeded } = await projectSettingsOf(services, state.header, workspace);

  const events: SessionEvent[] = [];
  const known = state.context.briefing?.latest;
  if (BRIEFING_SECTIONS.some((section) => briefing[section] !== known?.[section])) {
    events.push({ type: "briefed", briefing });
  }
  events.push(...noticeOfNotes(resources.wakeNotes.splice(0)));
  events.push(...warnOnce(services, session, [...warnings, ...unreadable, ...unheeded, ...(mcp?.warnings ?? [])]));
  const { run, spawn } = state.header;
  if (project?.hasHooks("Stop") && run && !run.stopHooks && !spawn) events.push({ type: "stop_hooks", status: "due" });
  resources.checkpointed = false;
  const reviewsCalls =
    agentOf(services, state.header)?.hooks.beforeTool !== undefined || project?.hasHooks("PreToolUse") === true;
  return {
    events,
    setup: {
      madeFor: state,
      model,
      tools,
      get specs(): ToolSpec[] {
        return fixed ?? specsOf(session.state, tools);
      },
      agentContext: loaded.context,
      project,
      reviewsCalls,
    },
  };
}
