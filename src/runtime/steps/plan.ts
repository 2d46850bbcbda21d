import { messageOf } from "../../base/errors.js";
import { sameJson } from "../../base/json.js";
import { oneLine } from "../../base/text.js";
import { describeIssues } from "../../base/validate.js";
import { findCall } from "../../session/format/calls.js";
import type { CallPart, JsonObject } from "../../session/format/content.js";
import { containsMask } from "../../session/format/mask.js";
import type { CallPlan } from "../../session/policy/decision.js";
import { isGuarded, needsPerson, planCall, type Reach } from "../../session/policy/permissions.js";
import { MASK_REFUSAL } from "../../tools/files/refuse-mask.js";
import type { Tool } from "../../tools/tool.js";
import { isAllowedByRule, mayWaiveApprovals, waivesNothing } from "../access/rules.js";
import type { RunSetup } from "../resources/run-setup.js";
import type { Uses } from "../services.js";
import { repairArgs } from "./repair-args.js";
import { type SessionView, setupOf } from "./step.js";

const MASKED = "The call holds a secret, which is never stored, so it can't run after a wait. Make it again.";

type Parsed = { tool: Tool; args: unknown; repaired?: JsonObject } | { error: string };

/** Backslashes don't hide one: a shell or sed would drop them. */
function holdsMask(args: unknown): boolean {
  return containsMask(JSON.stringify(args).replaceAll("\\", ""));
}

/** A call is parsed for its plan, for its review and when it runs. */
const repairs = new WeakMap<CallPart, { schema: JsonObject; wasRefused: boolean; meant: JsonObject | undefined }>();

/** Undefined when there is nothing to repair. */
function repairOf(call: CallPart, schema: JsonObject, wasRefused: boolean): JsonObject | undefined {
  const known = repairs.get(call);
  if (known?.schema === schema && known.wasRefused === wasRefused) return known.meant;
  const repaired = repairArgs(call.args, schema, wasRefused);
  const meant = sameJson(repaired, call.args) ? undefined : repaired;
  repairs.set(call, { schema, wasRefused, meant });
  return meant;
}

/** Never throws, though a tool's schema may run its author's code. */
export function parseCall(session: SessionView, id: string): Promise<Parsed> {
  return parse(session, id).catch((error: unknown) => ({
    error: `Invalid arguments, so nothing ran: ${messageOf(error)}`,
  }));
}

const planned = new WeakMap<CallPart, { setup: RunSetup | undefined; isExact: boolean; parsed: Promise<Parsed> }>();

/** `parseCall` for the several decisions about one call. They share its arguments, which no hook or tool may get. */
export function plannedCall(session: SessionView, id: string): Promise<Parsed> {
  const exact = session.exactCall(id);
  const call = exact ?? findCall(session.state.context, id);
  const [known, isExact] = [call && planned.get(call), exact !== undefined];
  if (known && known.setup === session.setup && known.isExact === isExact) return known.parsed;
  const parsed = parseCall(session, id);
  if (call) planned.set(call, { setup: session.setup, isExact, parsed });
  return parsed;
}

async function parse(session: SessionView, id: string): Promise<Parsed> {
  const { tools, specs } = setupOf(session);
  const exact = session.exactCall(id);
  const call = exact ?? findCall(session.state.context, id);
  if (!call) return { error: "The call is no longer in the context." };
  const tool = tools.get(call.name);
  if (!tool) {
    const names = specs.map(({ name }) => name).join(", ") || "none";
    return { error: `There is no tool named ${call.name}. The tools are: ${names}.` };
  }
  if (call.unparsed !== undefined) {
    const shown = oneLine(findCall(session.state.context, id)?.unparsed ?? "", 200);
    return { error: `The arguments were no JSON object, so nothing ran. Were they cut off? ${shown}` };
  }
  const asGiven = await tool.input.safeParseAsync(call.args);
  const meant = repairOf(call, specs.find(({ name }) => name === call.name)?.parameters ?? {}, !asGiven.success);
  const asMeant = meant && (await tool.input.safeParseAsync(meant));
  const parsed = asMeant && (asMeant.success || !asGiven.success) ? asMeant : asGiven;
  if (!parsed.success)
    return { error: `Invalid arguments for ${call.name}, so nothing ran: ${describeIssues(parsed.error)}` };
  if (tool.effect(parsed.data) !== "none" && holdsMask(call.args)) {
    // In the log, a mask that the model wrote and one that stands for a secret which it wrote look the same.
    if (!exact) return { error: MASKED };
    if (!tool.takesMasks) return { error: MASK_REFUSAL };
  }
  return { tool, args: parsed.data, repaired: parsed === asMeant ? meant : undefined };
}

/** The mask of a private key covers every plain word after its first line, and those could be further commands. */
const HIDDEN =
  "Nothing ran: the command holds a secret of several words, so an approval would not show all that it does. " +
  "Put the secret in a file with write, and use that file.";

function wordsIn(args: unknown): number {
  return Object.values(args ?? {})
    .join(" ")
    .split(/\s/).length;
}

export async function reachOf({ workspaces }: Uses<"workspaces">, tool: Tool, args: unknown): Promise<Reach> {
  const effect = tool.effect(args);
  return {
    effect,
    sandboxed: effect === "workspace" && !tool.reachesOut && (await workspaces.confines()),
    whilePlanning: tool.whilePlanning?.(args),
  };
}

export async function planOf(
  services: Uses<"store" | "settings" | "workspaces">,
  session: SessionView,
  id: string,
): Promise<CallPlan> {
  const { context } = session.state;
  // What an owner had waived before the operator forbade it no longer counts.
  const { owner, approve } = session.header;
  const mayWaive = mayWaiveApprovals(services, owner);
  const configured = services.settings.approve === "plan" ? "ask" : services.settings.approve;
  const header = mayWaive || waivesNothing(approve) ? session.header : { ...session.header, approve: configured };
  const call = findCall(context, id);
  const { verdict, forCaller } = header.run?.calls.find((open) => open.id === id) ?? {};
  // A caller gets the call from the log, and nothing says what its tool would do with a mask.
  if (call && (forCaller || context.callerTools.some(({ name }) => name === call.name)))
    return holdsMask(call.args) ? { kind: "invalid", error: MASK_REFUSAL } : { kind: "caller" };
  const parsed = await plannedCall(session, id);
  if ("error" in parsed) return { kind: "invalid", error: parsed.error };
  const { tool, args, repaired } = parsed;
  if (tool.givesResult) return { kind: "result", output: JSON.parse(JSON.stringify(args) ?? "null") };
  const { project, reviewsCalls: needsReview } = setupOf(session);
  const ruling = await project?.rulingOn(tool, args);
  if (ruling?.kind === "deny") return { kind: "invalid", error: ruling.reason, denied: true };
  if (tool.asksPerson) return { kind: "question", repaired, needsReview };
  const reach = { alwaysAsks: ruling?.kind === "ask", ...(await reachOf(services, tool, args)) };
  const guarded = isGuarded(header, reach);
  // A rule must allow what will run, and the log has only its masked form.
  const exact = (session.exactCall(id) ?? call)?.args;
  const allowedByRule =
    mayWaive &&
    guarded &&
    !needsPerson(reach) &&
    (ruling?.kind === "allow" || (await isAllowedByRule(services, header, tool.name, repaired ?? exact)));
  const asks = verdict === "owner" || verdict === "operator" || (guarded && !allowedByRule);
  const asksAboutCommand = asks && tool.uses?.includes("commands");
  if (asksAboutCommand && wordsIn(exact) > wordsIn(call?.args)) return { kind: "invalid", error: HIDDEN };
  const plan = planCall(header, { rerun: tool.afterCrash(args) === "rerun", allowedByRule, ...reach });
  return { repaired, needsReview, needsPerson: needsPerson(reach), ...plan };
}
