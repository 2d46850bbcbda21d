import { messageOf } from "../../base/errors.js";
import { parentOf } from "../../session/family.js";
import { callsOf, parseCallId } from "../../session/format/calls.js";
import type { CallResult, Header } from "../../session/format/state.js";
import { entryAt } from "../log/contents.js";
import type { Uses } from "../services.js";
import { agentOf } from "./agent.js";
import { loadContext } from "./context.js";
import { checkedResult, factsOf } from "./hooks.js";

/** A sub-agent's conclusion is its parent's result, and so passes the parent's `afterTool`. */
export async function checkedConclusion(
  services: Uses<"agents" | "store" | "warn">,
  child: Header,
  conclusion: CallResult,
): Promise<CallResult> {
  if (child.agent === undefined || !child.spawn || conclusion.status === "interrupted") return conclusion;
  const parent = (await services.store.get(parentOf(child) ?? ""))?.header;
  const agent = parent && agentOf(services, parent);
  if (!parent || !agent?.hooks.afterTool) return conclusion;
  const { reply, position } = parseCallId(child.spawn.call);
  const entry = await entryAt(services, parent.id, reply);
  const { name = "", args = {} } = (entry?.type === "reply" && callsOf(entry.parts)[position]) || {};
  // Ending a run is not given up half way, so only the agent's timeout stops these two.
  const { signal } = new AbortController();
  try {
    const loaded = await loadContext(services, parent, signal);
    const call = { ...factsOf(parent, loaded?.context, signal), tool: name, input: args };
    const given = { output: conclusion.output, isError: conclusion.status === "error" };
    const { output, isError } = await checkedResult(services, agent, call, given);
    return { status: isError ? "error" : "ok", output };
  } catch (error) {
    return { status: "error", output: `The sub-agent ran, but its result is withheld. ${messageOf(error)}` };
  }
}
