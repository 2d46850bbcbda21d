import { EventEmitter, once } from "node:events";
import type { AgentContext, PermissionOption, SessionUpdate, StopReason } from "@agentclientprotocol/sdk";
import { PLAN_ANSWERS, planIn } from "../api/modes.js";
import { questionOf, waitOf } from "../api/question.js";
import type { Sessions } from "../api/sessions.js";
import type { Session } from "../api/views.js";
import { PerdureError } from "../base/errors.js";
import type { Finish } from "../session/format/content.js";
import { isForOwner, WAITS_FOR_STAFF } from "../session/format/pending.js";
import type { Pending } from "../session/format/state.js";
import { LiveUpdates } from "./live-updates.js";
import { approvalOf, chunk } from "./updates.js";

const OPTIONS: PermissionOption[] = [
  { optionId: "allow", name: "Allow", kind: "allow_once" },
  { optionId: "always", name: "Always allow", kind: "allow_always" },
  { optionId: "deny", name: "Deny", kind: "reject_once" },
];
const PLAN_OPTIONS: PermissionOption[] = [
  { optionId: "allow", name: PLAN_ANSWERS.yes, kind: "allow_once" },
  { optionId: "deny", name: PLAN_ANSWERS.no, kind: "reject_once" },
];
const STOP_REASONS: Partial<Record<Finish, StopReason>> = { length: "max_tokens", filtered: "refusal" };

/** Shows one run in the editor, and brings its approvals there. */
export class Turn {
  readonly #stop = new AbortController();
  readonly #progress = new EventEmitter();
  /** Pending ids that were settled, perhaps on another surface. */
  readonly #settled = new Set<string>();
  #asking: { id: string; close: AbortController } | undefined;
  #shown: number;
  #finish: Finish = "stop";

  /** The editor has the session up to its `head`. */
  constructor(
    private readonly sessions: Sessions,
    private readonly client: AgentContext,
    private readonly session: Session,
  ) {
    this.#shown = session.head;
  }

  /** The last entry that the editor has. */
  get shown(): number {
    return this.#shown;
  }

  /** Stops showing the run, and leaves the run as it is. */
  leave(): void {
    this.#stop.abort();
    this.#asking?.close.abort();
  }

  /** With no `input`, it goes on with whatever is under way. */
  async run(input: number | undefined): Promise<StopReason> {
    try {
      return await Promise.race([this.#attend(input), this.#show(input)]);
    } catch (error) {
      if (this.#stop.signal.aborted) return "cancelled";
      throw error;
    } finally {
      this.leave();
    }
  }

  #send(update: SessionUpdate): Promise<void> {
    return this.client.notify("session/update", { sessionId: this.session.id, update });
  }

  async #show(input: number | undefined): Promise<never> {
    const { id, head, workspace } = this.session;
    const updates = new LiveUpdates(workspace);
    for await (const item of this.sessions.follow(id, { after: head, progress: true, signal: this.#stop.signal })) {
      for (const update of updates.of(item, input)) await this.#send(update);
      if (item.type === "reply") this.#finish = item.finish;
      if (item.type === "model_failed") this.#finish = item.failure.kind === "refused" ? "filtered" : "stop";
      if (item.type === "answered" || item.type === "withdrawn") this.#settled.add(item.id);
      if (item.type === "run_ended" || this.#settled.has(this.#asking?.id ?? "")) this.#asking?.close.abort();
      if ("seq" in item) this.#shown = item.seq;
      this.#progress.emit("shown");
    }
    throw new PerdureError("not_found", `The session ${id} was deleted.`);
  }

  async #attend(input: number | undefined): Promise<StopReason> {
    const { signal } = this.#stop;
    for (;;) {
      const { head, outcome, error, pending } = await this.sessions.wait(this.session.id, { input, signal });
      while (this.#shown < head) await once(this.#progress, "shown", { signal });
      if (outcome === "failed") return this.#failed(error ?? "The run failed.");
      if (outcome === "cancelled") return "cancelled";
      const first = outcome === null && (pending.find(isForOwner) ?? pending[0]);
      if (!first) return STOP_REASONS[this.#finish] ?? "end_turn";
      if (first.kind !== "approval" || first.by) {
        const text = first.by ? WAITS_FOR_STAFF : first.kind === "event" ? waitOf(first) : questionOf(first);
        await this.#send(chunk("agent_message", `\n\n${text}`));
        return "end_turn";
      }
      if (!this.#settled.has(first.id)) await this.#approve(first);
    }
  }

  /** The protocol has stop reasons for a refusal and for the output limit. Any other failure is an error. */
  async #failed(error: string): Promise<StopReason> {
    const reason = STOP_REASONS[this.#finish];
    if (!reason) throw new PerdureError("failed", error);
    await this.#send(chunk("agent_message", `\n\n> ${error}`));
    return reason;
  }

  async #approve(pending: Pending): Promise<void> {
    const { id, call, child } = pending;
    const { id: sessionId, workspace } = this.session;
    // A sub-agent's call ids are those of another log.
    const toolCall = approvalOf(child || !call ? id : call, pending, workspace);
    if (child) await this.#send({ sessionUpdate: "tool_call", ...toolCall });
    const close = new AbortController();
    this.#asking = { id, close };
    const options = (planIn(pending) ? PLAN_OPTIONS : OPTIONS).filter(
      ({ optionId }) => !pending.once || optionId !== "always",
    );
    const waiting = { cancellationSignal: close.signal, stopWaitingOnCancel: true };
    const answer = await this.client
      .request("session/request_permission", { sessionId, toolCall, options }, waiting)
      .catch((error: unknown) => (close.signal.aborted ? undefined : Promise.reject(error)));
    this.#asking = undefined;
    const choice = answer?.outcome.outcome === "selected" ? answer.outcome.optionId : undefined;
    const allow = choice === "allow" || choice === "always";
    if (choice !== undefined) await this.sessions.settle(sessionId, id, { allow, always: choice === "always" });
    else if (answer) await this.sessions.cancel(sessionId);
    if (child)
      await this.#send({ sessionUpdate: "tool_call_update", toolCallId: id, status: allow ? "completed" : "failed" });
  }
}
