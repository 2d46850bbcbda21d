import { z } from "zod";
import type { HookFacts } from "../../api/agent-definition.js";
import { messageOf } from "../../base/errors.js";
import type { Header, Verdict } from "../../session/format/state.js";
import type { ToolResult } from "../../tools/tool.js";
import type { Interceptor } from "../effects.js";
import { outputOf } from "../library/custom-tool.js";
import type { Uses } from "../services.js";
import { type Agent, agentOf } from "./agent.js";
import { bounded, type HookOutcome } from "./bounded.js";

// A hook that throws, hangs or gives what it may not counts as a refusal.

const Denial = z.strictObject({ deny: z.string() });
const ANSWERS = {
  beforeModel: [Denial, "{deny: reason}"],
  beforeTool: [
    z.union([
      Denial,
      z.strictObject({ allow: z.literal(true) }),
      z.strictObject({ ask: z.enum(["owner", "operator"]) }),
    ]),
    '{allow: true}, {deny: reason} or {ask: "owner" | "operator"}',
  ],
  afterTool: [z.strictObject({ output: z.custom((value) => value !== undefined).transform(outputOf) }), "{output}"],
} as const;

type Hook = keyof typeof ANSWERS;
type Answer<Name extends Hook> = z.output<(typeof ANSWERS)[Name][0]>;
type Needs = Uses<"agents" | "warn">;

async function callHook<Name extends Hook>(
  { warn }: Needs,
  agent: Agent,
  hook: Name,
  facts: HookFacts,
): Promise<HookOutcome<Answer<Name> | undefined>> {
  const [schema, allowed] = ANSWERS[hook];
  const given = await bounded<unknown>(agent, hook, facts.signal, () => agent.hooks[hook]?.(facts as never));
  if ("value" in given && (given.value === undefined || given.value === null)) return { value: undefined };
  const parsed = "value" in given ? await schema.safeParseAsync(given.value).catch(() => undefined) : undefined;
  if (parsed?.success) return { value: parsed.data as Answer<Name> };
  const failure =
    "failure" in given ? given.failure : `The ${hook} function of ${agent.name} must give nothing, or ${allowed}.`;
  if (!facts.signal.aborted) warn(failure);
  return { failure };
}

export function factsOf({ id, owner }: Header, context: unknown, signal: AbortSignal): HookFacts {
  return { session: id, owner, context, signal };
}

/** The result as `afterTool` lets it be stored. */
export async function checkedResult(
  services: Needs,
  agent: Agent,
  call: HookFacts & { tool: string; input: unknown },
  result: ToolResult,
): Promise<ToolResult> {
  const { output, isError = false } = result;
  const facts = { ...call, output, isError };
  const answer = await callHook(services, agent, "afterTool", facts);
  if ("value" in answer) return answer.value ? { ...result, ...answer.value, media: undefined } : result;
  return {
    events: result.events,
    output: `The call ran, but its result is withheld. ${answer.failure}`,
    isError: true,
  };
}

/** The link that calls the hooks of each session's agent. */
export function hooksLink(services: Needs): Interceptor {
  return {
    async model(call, next) {
      const { header, purpose, request, agentContext, said = "" } = call;
      const agent = header && purpose === "reply" ? agentOf(services, header) : undefined;
      if (!header || !agent?.hooks.beforeModel) return next(call);
      const facts = { ...factsOf(header, agentContext, request.signal), messages: request.prompt, text: said };
      const answer = await callHook(services, agent, "beforeModel", facts);
      if (request.signal.aborted) return { kind: "aborted", text: "" };
      const message = "failure" in answer ? answer.failure : answer.value?.deny;
      if (message === undefined) return next(call);
      return { kind: "failure", failure: { kind: "refused", guardrail: true, message: message || "It was refused." } };
    },

    async review(call, next): Promise<Verdict> {
      const { header, agentContext, signal } = call.context;
      const agent = agentOf(services, header);
      if (!agent?.hooks.beforeTool) return next(call);
      const facts = { ...factsOf(header, agentContext, signal), tool: call.tool.name, input: call.args };
      const answer = await callHook(services, agent, "beforeTool", facts);
      if ("failure" in answer) return { kind: "deny", reason: answer.failure };
      const { value } = answer;
      if (!value) return next(call);
      return "deny" in value ? { kind: "deny", reason: value.deny } : { kind: "ask" in value ? value.ask : "allow" };
    },

    async tool(call, next) {
      const { header, agentContext, signal } = call.context;
      const agent = agentOf(services, header);
      if (!agent?.hooks.afterTool) return next(call);
      // What a tool throws is shown to the model too.
      const result = await next(call).catch((error: unknown) => {
        if (signal.aborted) throw error;
        return { output: messageOf(error), isError: true };
      });
      if (!("output" in result)) return result;
      const facts = { ...factsOf(header, agentContext, signal), tool: call.tool.name, input: call.args };
      return checkedResult(services, agent, facts, result);
    },
  };
}
