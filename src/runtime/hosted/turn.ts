import type {
  PermissionOption,
  RequestPermissionRequest,
  RequestPermissionResponse,
  SessionUpdate,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import { Wakeup } from "../../base/wakeup.js";
import type { Delta, Todo } from "../../session/format/content.js";
import { textOfBlock } from "./calls.js";

/** Some agents report a call as running just before they ask about it. */
const MAY_STILL_ASK_MS = 500;
export const NO_ANSWER: RequestPermissionResponse = { outcome: { outcome: "cancelled" } };

export interface AgentCall {
  /** All that the agent has said of it. */
  report: ToolCallUpdate;
  /** Set while the agent waits for leave to run it. */
  request?: { options: PermissionOption[]; answer(response: RequestPermissionResponse): void };
  allowed?: boolean;
  /** It is in the queue or in the log. */
  isTaken: boolean;
  runningSince?: number;
  /** A command's output, which Codex sends only in pieces, in an extension of the protocol. */
  printed?: string;
}

export type Ending = { stopReason: string; usage?: unknown } | { error: unknown };

export function isFinished({ report }: AgentCall): boolean {
  return report.status === "completed" || report.status === "failed";
}

/** Only ever for this once: an "always" would be kept by the agent, out of reach of our rules. */
export function answer(call: AgentCall, allow: boolean): void {
  const { request } = call;
  if (!request) return;
  const option = request.options.find(({ kind }) => kind === (allow ? "allow_once" : "reject_once"));
  call.request = undefined;
  call.allowed = allow;
  request.answer(option ? { outcome: { outcome: "selected", optionId: option.optionId } } : NO_ANSWER);
}

/** One prompt to the agent. What it sends back waits here, in order, until a step takes it. */
export class Turn {
  readonly queue: (Delta | AgentCall)[] = [];
  readonly wakeup = new Wakeup();
  ending: Ending | undefined;
  /** The newest plan, until a step takes it. */
  todos: Todo[] | undefined;
  heardAt = performance.now();
  readonly #calls = new Map<string, AgentCall>();

  /** Whether the agent waits for an answer about any call. */
  get isAsking(): boolean {
    return this.queue.some((item) => "report" in item && item.request !== undefined);
  }

  update(update: SessionUpdate): void {
    const { sessionUpdate: type } = update;
    if (type === "agent_message_chunk" || type === "agent_thought_chunk") {
      this.queue.push({
        kind: type === "agent_message_chunk" ? "text" : "reasoning",
        text: textOfBlock(update.content),
      });
    } else if (type === "tool_call" || type === "tool_call_update") {
      const call = this.#merge(update);
      const piece: unknown = Object(update._meta?.terminal_output_delta).data;
      if (typeof piece === "string") call.printed = (call.printed ?? "") + piece;
      if (call.report.status === "in_progress") call.runningSince ??= performance.now();
      if (isFinished(call)) this.#take(call);
    } else if (type === "plan") {
      this.todos = update.entries.map(({ content, status }) => ({
        text: content,
        status: status === "completed" ? "done" : status,
      }));
    }
    this.#heard();
  }

  ask({ toolCall, options }: RequestPermissionRequest): Promise<RequestPermissionResponse> {
    return new Promise((respond) => {
      const call = this.#merge(toolCall);
      call.request = { options, answer: respond };
      call.isTaken = true;
      if (!this.queue.includes(call)) this.queue.push(call);
      this.#heard();
    });
  }

  end(ending: Ending): void {
    this.ending ??= ending;
    for (const call of this.#calls.values()) {
      // Nobody is asked about a call that can no longer run.
      if (call.request && this.queue.includes(call)) this.queue.splice(this.queue.indexOf(call), 1);
      this.#take(call);
    }
    this.#heard();
  }

  /** Queues the calls that the agent runs without asking. Returns how soon to look again. */
  takeRunning(): number {
    let soonest = Infinity;
    for (const call of this.#calls.values()) {
      if (call.isTaken || call.runningSince === undefined) continue;
      const left = call.runningSince + MAY_STILL_ASK_MS - performance.now();
      if (left <= 0) this.#take(call);
      else soonest = Math.min(soonest, left);
    }
    return soonest;
  }

  /** The call enters the log once more when it ends. */
  putOff(call: AgentCall): void {
    call.isTaken = this.queue.includes(call);
    call.runningSince = Infinity;
  }

  #take(call: AgentCall): void {
    if (!call.isTaken) this.queue.push(call);
    call.isTaken = true;
  }

  #merge(update: ToolCallUpdate): AgentCall {
    const call = this.#calls.get(update.toolCallId) ?? { report: { toolCallId: update.toolCallId }, isTaken: false };
    const given = Object.entries(update).filter(([, value]) => value !== undefined && value !== null);
    // A result replaces the content, and the log still needs the diff that came before it.
    const hasDiff = update.content?.some(({ type }) => type === "diff") ?? true;
    const diffs = hasDiff ? [] : (call.report.content ?? []).filter(({ type }) => type === "diff");
    call.report = { ...call.report, ...Object.fromEntries(given) };
    if (diffs.length > 0) call.report.content = [...diffs, ...(update.content ?? [])];
    this.#calls.set(update.toolCallId, call);
    return call;
  }

  #heard(): void {
    this.heardAt = performance.now();
    this.wakeup.notify();
  }
}
