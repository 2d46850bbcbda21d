import { inspect } from "node:util";
import { messageOf } from "../../base/errors.js";
import { fingerprint } from "../../base/hash.js";
import type { Pending } from "../../session/format/state.js";
import { termsOf } from "../../session/policy/permissions.js";
import { digest } from "../../tools/text.js";
import type { Previewed } from "../../tools/tool.js";
import { mayWaiveApprovals } from "../access/rules.js";
import type { CallToReview } from "../effects.js";
import { ask } from "./converse.js";
import { parseCall, reachOf } from "./plan.js";
import { type Commit, type SessionView, setupOf } from "./step.js";
import { contextOf, type ToolNeeds } from "./tool-context.js";

// An approval is for one call of one tool, and for the change that the person was shown.

const WHOLE = { depth: null, maxArrayLength: null, maxStringLength: null, sorted: true };
const OUTDATED =
  "The call did not run: its tool, or what it would replace, changed while it waited for approval. " +
  "Read the file again if there is one, and then repeat the call, which needs a new approval.";

/** The tool's schema, and what that makes of the arguments. */
function formOf({ tool, args }: CallToReview): string {
  return [tool.parameters, args].map((value) => fingerprint(inspect(value, WHOLE))).join("/");
}

async function previewOf({ tool, args, context }: CallToReview): Promise<Previewed | { error: string }> {
  try {
    await tool.check?.(args, context);
    const { preview, basis = "" } = (await tool.preview?.(args, context)) ?? {};
    return { preview, basis: `${digest([tool.custom === true, basis], 16)}/${formOf({ tool, args, context })}` };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

/** Asks with the tool's preview. Nobody is asked about a call that could not run. */
export async function askApproval(services: ToolNeeds, session: SessionView, pending: Pending): Promise<Commit> {
  const { call = "" } = pending;
  const parsed = await parseCall(session, call);
  const failed = (output: string): Commit => ({ events: [{ type: "call_finished", call, status: "error", output }] });
  if ("error" in parsed) return failed(parsed.error);
  const shown = await previewOf({ ...parsed, context: contextOf(services, session, call) });
  if ("error" in shown) return failed(shown.error);
  const { header } = session;
  const { verdict = "none" } = header.run?.calls.find(({ id }) => id === call) ?? {};
  // No rule or mode would spare the next such call, so none is offered.
  const ruling = await setupOf(session).project?.rulingOn(parsed.tool, parsed.args);
  const asksEachTime =
    parsed.tool.asksEachTime ||
    verdict !== "none" ||
    ruling?.kind === "ask" ||
    !mayWaiveApprovals(services, header.owner);
  const terms = asksEachTime ? { once: true } : termsOf(header, await reachOf(services, parsed.tool, parsed.args));
  return ask(
    services,
    session,
    { ...pending, ...terms, ...(shown.preview && { preview: shown.preview }) },
    { basis: shown.basis },
  );
}

/** Why an allowed call may not run after all. Undefined when it would still do what was shown. */
export async function checkApproval(call: CallToReview, basis: string): Promise<string | undefined> {
  const now = await previewOf(call);
  if ("error" in now) return now.error;
  const [shown, schema, args] = basis.split("/").map((part, at) => part === now.basis?.split("/")[at]);
  // A schema may change and leave the arguments as they were, and a default may be the time or a random id.
  return shown && (schema || args !== false) ? undefined : OUTDATED;
}
