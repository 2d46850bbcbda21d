import type { TranscriptMessage } from "../../api/completion.js";
import type { Batch, LocalSessions } from "../../api/local-sessions.js";
import type { NewMessage } from "../../api/requests.js";
import type { Session } from "../../api/views.js";
import { oneLine } from "../../base/text.js";
import { isForOwner } from "../../session/format/pending.js";
import type { Pending } from "../../session/format/state.js";
import { invalid } from "./errors.js";
import { callsIn, historyOf, type KnownCalls, outputInWords } from "./history.js";
import { approvalId, wireCallId } from "./ids.js";
import type { Approval } from "./response-request.js";

/** What a session's run is waiting for. */
export interface Waits {
  /** The run's last reply. */
  reply?: number;
  /** The log's id of each call of the caller's tools, by the id that the caller has. */
  calls: ReadonlyMap<string, string>;
  pending: Pending[];
}

export const NO_WAITS: Waits = { calls: new Map(), pending: [] };

/** What a request does to a session, and what its record says of the run. */
export interface Plan extends Pick<Batch, "history" | "approvals" | "message" | "outputs"> {
  resumes?: number;
  pending: Pending[];
}

export async function waitsOf(sessions: LocalSessions, session: Session): Promise<Waits> {
  const calls = new Map<string, string>();
  if (session.status === "idle" || session.status === "failed") return NO_WAITS;
  const [last] = await sessions.entries(session.id, {
    newestFirst: true,
    limit: 1,
    types: ["reply", "run_ended", "forked"],
  });
  if (last?.type !== "reply") return NO_WAITS;
  for (const entry of await sessions.entries(session.id, {
    after: last.seq,
    types: ["call_deferred", "call_finished"],
  })) {
    if (entry.type === "call_deferred" && !entry.child) calls.set(wireCallId(session.id, entry.call), entry.call);
    if (entry.type === "call_finished") calls.delete(wireCallId(session.id, entry.call));
  }
  const waiting = calls.size > 0 || session.pending.length > 0;
  return { reply: waiting ? last.seq : undefined, calls, pending: session.pending };
}

function approvalsOf(given: readonly Approval[], waits: Waits): NonNullable<Plan["approvals"]> {
  return given.map(({ approval_request_id: asked, approve, reason }) => {
    const pending = waits.pending.find(({ id }) => approvalId(id) === asked);
    if (!pending) throw invalid("input", `No approval request ${oneLine(asked, 80)} is waiting for an answer.`);
    return { id: pending.id, allow: approve, reason: reason ?? undefined };
  });
}

/** `earlier` has the calls of the response that is continued. Each needs an output, whether or not it still waits. */
export function planOf(
  messages: readonly TranscriptMessage[],
  answers: readonly Approval[],
  waits: Waits,
  earlier: KnownCalls = new Map(),
): Plan {
  const results = new Map(
    messages.flatMap((message) => (message.role === "tool" ? [[message.call, message.text]] : [])),
  );
  const known = new Map([...earlier, ...callsIn(messages)]);
  const missing = [...waits.calls.keys(), ...known.keys()].find((id) => !results.has(id));
  if (missing) throw invalid("input", `The call ${oneLine(missing, 80)} needs a function_call_output in 'input'.`);
  const outputs = [...waits.calls].map(([id, call]) => ({ call, text: results.get(id) ?? "" }));
  const approvals = approvalsOf(answers, waits);

  const rest = messages.filter((message) => message.role !== "tool" || !waits.calls.has(message.call));
  const latest = rest.slice(rest.findLastIndex(({ role }) => role === "assistant") + 1);
  const written = latest.filter((message) => message.role === "user");
  const late = written.length > 0 ? [] : latest.filter((message) => message.role === "tool");
  const delivery = waits.reply === undefined ? "queue" : "steer";
  let message: NewMessage | undefined;
  if (written.length > 0) {
    const attachments = written.flatMap((each) => each.attachments ?? []);
    message = {
      text: written.map(({ text }) => text).join("\n\n"),
      delivery,
      ...(attachments.length > 0 && { attachments }),
    };
  } else if (late.length > 0) {
    message = { text: late.map((output) => outputInWords(output, known)).join("\n\n"), delivery, automated: true };
  } else if (outputs.length + approvals.length === 0) {
    throw invalid("input", "'input' must end with a user's message, a call's output or an approval's answer.");
  }

  const sent = new Set<TranscriptMessage>([...written, ...late]);
  const past = rest.filter((each) => !sent.has(each));
  // A person's message settles whatever is pending for them.
  const pending = waits.pending.filter(
    (open) => !isForOwner(open) || (written.length === 0 && !approvals.some((each) => each.id === open.id)),
  );
  return { history: historyOf(past, known), outputs, approvals, message, resumes: waits.reply, pending };
}
