import { Rule } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { hashOf } from "../../base/secrets.js";
import { rootOf } from "../../session/family.js";
import { ADMIN, type Approve, type Header, type Pending, type ProjectRef } from "../../session/format/state.js";
import type { Uses } from "../services.js";

// "Always allow" holds for one owner in one project. With no project, and in a group, it holds for one session.

const RULE = "rule";
const SANDBOX_MODE = "new sessions: whatever stays in the sandbox";
/** It brings every built-in tool along, which a program with only its own tools should not load at its start. */
const toolRules = (): Promise<typeof import("../../tools/rules.js")> => import("../../tools/rules.js");

function ownerPrefix(owner: string): string {
  return `${encodeURIComponent(owner)}/`;
}

function scopeOf(header: Header): { prefix: string; project: string | null; session: string | null } {
  const project = header.group ? null : header.project;
  const prefix = `${ownerPrefix(header.owner)}${project?.id ?? rootOf(header)}/`;
  return { prefix, project: project?.root ?? null, session: project ? null : rootOf(header) };
}

async function rulesUnder(services: Uses<"store">, prefix: string): Promise<{ key: string; rule: Rule }[]> {
  const records = await services.store.records.list(RULE, { prefix });
  return records.map(({ key, value }) => ({ key, rule: Rule.parse(value) }));
}

/** Whether the owner may set `approve: "auto"` and make rules. */
export function mayWaiveApprovals({ settings }: Uses<"settings">, owner: string): boolean {
  return owner === ADMIN || settings.ownerAutoApprove || settings.approve === "auto";
}

export function waivesNothing(approve: Approve): boolean {
  return approve === "ask" || approve === "plan";
}

export function checkMayWaive(services: Uses<"settings">, owner: string, approve: Approve | undefined): void {
  if (approve === undefined || waivesNothing(approve) || approve === services.settings.approve) return;
  if (mayWaiveApprovals(services, owner)) return;
  throw new PerdureError(
    "forbidden",
    "Here each call is approved on its own. The operator has turned off PERDURE_OWNER_AUTO_APPROVE.",
  );
}

export async function isAllowedByRule(
  services: Uses<"store">,
  header: Header,
  tool: string,
  args: unknown,
): Promise<boolean> {
  const patterns = (await rulesUnder(services, scopeOf(header).prefix)).map(({ rule }) => rule.pattern);
  return patterns.length > 0 && (await toolRules()).allowedBy(patterns, tool, args, header.customTools?.includes(tool));
}

async function rulesCovering(services: Uses<"now">, header: Header, { tool, args }: Pending): Promise<Rule[]> {
  const patterns = (await toolRules()).patternsFor(tool, args, header.customTools?.includes(tool));
  return patterns.map((pattern) => ruleOf(services, header, tool, pattern));
}

export async function allowAlways(services: Uses<"store" | "now">, header: Header, pending: Pending): Promise<void> {
  await addRules(services, header, await rulesCovering(services, header, pending));
}

export async function rulesFor(services: Uses<"now">, header: Header, id: string): Promise<Rule[]> {
  const pending = header.pending.find((each) => each.id === id);
  if (!pending) throw new PerdureError("not_found", "Nothing is pending under that id.");
  return pending.kind !== "approval" || pending.once ? [] : rulesCovering(services, header, pending);
}

function ruleOf(services: Uses<"now">, header: Header, tool: string, pattern: string): Rule {
  const { prefix, project, session } = scopeOf(header);
  const id = `r${hashOf(prefix + pattern).slice(0, 10)}`;
  return { id, project, session, tool, pattern, createdAt: new Date(services.now()).toISOString() };
}

/** It is kept as a rule, so that a person finds and removes it where the others are. */
export async function chooseSandboxMode(services: Uses<"store" | "now">, header: Header): Promise<void> {
  if (scopeOf(header).project !== null) await addRules(services, header, [ruleOf(services, header, "*", SANDBOX_MODE)]);
}

export async function choseSandboxMode(services: Uses<"store">, owner: string, project: ProjectRef): Promise<boolean> {
  const rules = await rulesUnder(services, `${ownerPrefix(owner)}${project.id}/`);
  return rules.some(({ rule }) => rule.pattern === SANDBOX_MODE);
}

async function addRules(services: Uses<"store">, header: Header, rules: readonly Rule[]): Promise<void> {
  const { prefix, session } = scopeOf(header);
  for (const rule of rules) {
    await services.store.records.put(RULE, prefix + rule.id, rule, { ifVersion: 0, session: session ?? undefined });
  }
}

export async function listRules(services: Uses<"store">, owner: string): Promise<Rule[]> {
  const rules = (await rulesUnder(services, ownerPrefix(owner))).map(({ rule }) => rule);
  return rules.sort((a, b) => a.createdAt.localeCompare(b.createdAt));
}

export async function removeRule(services: Uses<"store">, owner: string, id: string): Promise<void> {
  const found = (await rulesUnder(services, ownerPrefix(owner))).find(({ rule }) => rule.id === id);
  if (!found) throw new PerdureError("not_found", `There is no rule "${id}". \`perdure rules list\` shows them.`);
  await services.store.records.remove(RULE, found.key);
}
