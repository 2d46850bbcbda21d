import { rootOf } from "../../session/family.js";
import { ADMIN } from "../../session/format/state.js";
import type { CallPlan, PreparedRun, RuntimeState } from "../../session/policy/decision.js";
import { costLimitOf } from "../../session/policy/permissions.js";
import { overDailyCost } from "../access/owner-limits.js";
import { fits, type RunSetup } from "../resources/run-setup.js";
import type { Uses } from "../services.js";
import { planOf } from "../steps/plan.js";
import type { SessionView } from "../steps/step.js";

type Needs = Uses<"settings" | "store" | "models" | "workspaces" | "now">;

async function preparedRun(services: Needs, session: SessionView, setup: RunSetup): Promise<PreparedRun> {
  const { store, settings } = services;
  const { header } = session;
  const plans = new Map<string, CallPlan>();
  for (const { id } of header.run?.calls ?? []) plans.set(id, await planOf(services, session, id));
  const root = (header.spawn && (await store.get(rootOf(header)))?.header) || header;
  const cost = { spent: (root.run ?? header.run)?.cost ?? 0, limit: costLimitOf(root, settings.maxCost) };
  const refusal = header.owner === ADMIN ? undefined : await overDailyCost(store.records, header.owner, services.now());
  return { capacity: setup.model, tools: setup.specs, plans, cost, refusal };
}

export async function runtimeStateOf(services: Needs, session: SessionView): Promise<RuntimeState> {
  const { setup, resources } = session;
  const { limits, outageMs, fallbackModel } = services.settings;
  const prepared = setup && fits(setup, session.state) ? await preparedRun(services, session, setup) : undefined;
  return {
    now: services.now(),
    limits,
    outageMs,
    fallbackModel: fallbackModel && !services.models.problem(fallbackModel) ? fallbackModel : undefined,
    liveTasks: resources.liveTasks(),
    checkpointed: resources.checkpointed,
    // The session may have been changed from outside in the meantime.
    prepared: setup && fits(setup, session.state) ? prepared : undefined,
  };
}
