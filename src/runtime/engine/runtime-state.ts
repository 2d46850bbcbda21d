import { oneLine } from "../../base/text.js";
import { describeIssues } from "../../base/validate.js";
import { findCall } from "../../session/format/calls.js";
import type { CallPart } from "../../session/format/content.js";
import { ADMIN, type Header, type State } from "../../session/format/state.js";
import type { CallPlan, Equipment, Facts } from "../../session/policy/decision.js";
import type { Tool } from "../../tools/tool.js";
import { overDailyCost } from "../access/owner-limits.js";
import { isAllowedByRule } from "../access/rules.js";
import { rootOf } from "../log/family.js";
import { fits, type Kit } from "../resources/run-setup.js";
import type { Engine } from "./engine.js";
import type { HeldSession } from "./leased-session.js";

export type Parsed = { tool: Tool; args: unknown } | { error: string };

export async function parseCall(kit: Kit, call: CallPart): Promise<Parsed> {
  const tool = kit.tools.get(call.name);
  if (!tool) {
    const names = kit.specs.map(({ name }) => name).join(", ") || "none";
    return { error: `There is no tool named ${call.name}. The tools are: ${names}.` };
  }
  if (call.unparsed !== undefined) {
    return {
      error: `The arguments were no JSON object, so nothing ran. Were they cut off? ${oneLine(call.unparsed, 200)}`,
    };
  }
  const parsed = await tool.input.safeParseAsync(call.args);
  return parsed.success
    ? { tool, args: parsed.data }
    : { error: `Invalid arguments for ${call.name}, so nothing ran: ${describeIssues(parsed.error)}` };
}

async function planOf(engine: Engine, state: State, kit: Kit, id: string): Promise<CallPlan> {
  const call = findCall(state.context, id);
  if (!call) return { kind: "invalid", error: "The call is no longer in the context." };
  if (state.context.callerTools.some(({ name }) => name === call.name)) return { kind: "caller" };
  const parsed = await parseCall(kit, call);
  if ("error" in parsed) return { kind: "invalid", error: parsed.error };
  const { tool, args } = parsed;
  if (tool.name === "ask") return { kind: "question" };
  const effect = tool.effect(args);
  if (effect === "workspace" && state.header.spawn?.mode === "read") {
    return { kind: "invalid", error: "You are a read-only sub-agent, and can't change files." };
  }
  const guarded = state.header.approve === "ask" && (effect === "workspace" || effect === "outside");
  const needsApproval = guarded && !(await isAllowedByRule(engine, state.header, tool.name, call.args));
  return { kind: "run", readOnly: effect === "none", rerun: tool.afterCrash(args) === "rerun", needsApproval };
}

/** Only the admin's sessions may be set above the configured limit. */
export function costLimitOf({ settings }: Engine, { maxCost, owner }: Header): number | undefined {
  const limit = maxCost ?? settings.maxCost;
  return limit === undefined || owner === ADMIN ? limit : Math.min(limit, settings.maxCost ?? limit);
}

async function equipmentOf(engine: Engine, state: State, kit: Kit): Promise<Equipment> {
  const { header } = state;
  const plans = new Map<string, CallPlan>();
  for (const { id } of header.run?.calls ?? []) plans.set(id, await planOf(engine, state, kit, id));
  const root = (header.spawn && (await engine.store.get(rootOf(header)))?.header) || header;
  const cost = { spent: (root.run ?? header.run)?.cost ?? 0, limit: costLimitOf(engine, root) };
  const refusal = await overDailyCost(engine.store.records, header.owner, engine.now());
  return { capacity: kit.model, tools: kit.specs, plans, cost, refusal };
}

/** What `decide` needs to know that is not in the log. */
export async function factsOf(held: HeldSession, state: State = held.state): Promise<Facts> {
  const { engine, kit } = held;
  const equipment = kit && fits(kit, state) ? await equipmentOf(engine, state, kit) : undefined;
  return {
    now: engine.now(),
    limits: engine.settings.limits,
    liveTasks: held.resources.liveTasks(),
    // The session may have been changed from outside in the meantime.
    equipment: kit && fits(kit, held.state) ? equipment : undefined,
  };
}
