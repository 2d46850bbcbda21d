import { questionOf } from "../../api/question.js";
import type { StreamItem } from "../../api/views.js";
import { tryParseJson } from "../../base/json.js";
import { callId, callsOf, textOf } from "../../session/format/calls.js";
import type { Delta, JsonObject } from "../../session/format/content.js";
import type { EntryOf } from "../../session/format/events.js";
import { WAITS_FOR_EVENT, WAITS_FOR_STAFF } from "../../session/format/pending.js";
import { type Pending, RESULT_TOOL } from "../../session/format/state.js";
import type { Chunk, TextKind } from "./protocol.js";

const KINDS: readonly TextKind[] = ["reasoning", "text"];

/** A tool's value is stored as text. A client expects an object back as an object. */
function outputOf(text: string): unknown {
  return /^[[{]/.test(text) ? (tryParseJson(text) ?? text) : text;
}

/**
 * One assistant message, as chunks: all that follows an input in the log, up to the next.
 *
 * A client sends approvals only once every call in the message's last step is answered or finished, and sends them again
 * for as long as one there reads as answered. So a call is shown only when it starts or asks, and an approval gets a step
 * with no other open call in it.
 */
export class Answer {
  /** The last reply's calls that are not shown yet. */
  readonly #unshown = new Map<string, { name: string; args: JsonObject }>();
  /** Shown, and with no result yet. */
  readonly #open = new Set<string>();
  /** By pending id, the part that shows each unanswered approval. */
  readonly #asking = new Map<string, string>();
  /** What was sent of the reply that is being written. */
  #draft: Partial<Record<TextKind, { id: string; sent: string }>> | undefined;
  /** The draft was given up. Sent text can't be taken back, so the next try is shown only once it is whole. */
  #stale = false;
  #parts = 0;
  #inStep = false;

  take(item: StreamItem): Chunk[] {
    switch (item.type) {
      case "delta":
        return this.#stale ? [] : this.#write(item);
      case "model_failed":
      case "recovered":
        this.#stale = this.#draft !== undefined;
        return [];
      case "reply":
        return this.#reply(item);
      case "call_started":
      case "call_deferred":
        return this.#show(item.call);
      case "asked":
        return this.#ask(item.pending);
      case "answered":
      case "withdrawn":
        return this.#settle(item.id, item.type === "answered" && item.allow);
      case "call_finished":
        return this.#finish(item);
      case "notice":
        return item.audience === "people" ? [{ type: "data-notice", data: { text: item.text } }] : [];
      case "run_ended":
        return this.#end(item);
      default:
        return [];
    }
  }

  /**
   * Ends an answer whose run waits for something that the person can't give. `queued`: they have just written.
   * The data part also makes a client take in the step before it, without which it would send its approval again.
   */
  waiting(pending: readonly Pending[], queued: boolean): Chunk[] {
    const byStaff = pending.some(({ by }) => by === "operator");
    if (pending.length === 0 || pending.some(({ kind, by }) => kind !== "event" && !by)) return [];
    const words = byStaff ? this.#say(WAITS_FOR_STAFF) : queued ? this.#say(WAITS_FOR_EVENT) : [];
    return [...words, { type: "data-waiting", data: { for: byStaff ? "operator" : "event" } }];
  }

  /** Closes what is open. The message may go on in a later stream. */
  close(): Chunk[] {
    const chunks = [...this.#endDraft(), ...(this.#inStep ? [{ type: "finish-step" } as const] : [])];
    this.#inStep = false;
    return chunks;
  }

  /** Words of the runtime's own. */
  #say(text: string, kind: TextKind = "text"): Chunk[] {
    const id = String(this.#parts++);
    return [
      { type: `${kind}-start`, id },
      { type: `${kind}-delta`, id, delta: text },
      { type: `${kind}-end`, id },
    ];
  }

  #step(): Chunk[] {
    const chunks = this.close();
    this.#inStep = true;
    return [...chunks, { type: "start-step" }];
  }

  #endDraft(): Chunk[] {
    const draft = this.#draft;
    this.#draft = undefined;
    this.#stale = false;
    return KINDS.flatMap((kind): Chunk[] => (draft?.[kind] ? [{ type: `${kind}-end`, id: draft[kind].id }] : []));
  }

  #write({ kind, text }: Delta): Chunk[] {
    const chunks = this.#draft ? [] : this.#step();
    this.#draft ??= {};
    const part = this.#draft[kind] ?? { id: String(this.#parts++), sent: "" };
    if (!this.#draft[kind]) chunks.push({ type: `${kind}-start`, id: part.id });
    this.#draft[kind] = part;
    part.sent += text;
    return [...chunks, { type: `${kind}-delta`, id: part.id, delta: text }];
  }

  #reply({ seq, parts }: EntryOf<"reply">): Chunk[] {
    const chunks = this.#draft ? [] : this.#step();
    for (const kind of KINDS) {
      const whole = textOf(parts, kind);
      const begun = this.#draft?.[kind];
      const rest = begun && whole.startsWith(begun.sent) ? whole.slice(begun.sent.length) : undefined;
      if (begun && rest) chunks.push({ type: `${kind}-delta`, id: begun.id, delta: rest });
      else if (whole && (!begun || (this.#stale && rest === undefined))) chunks.push(...this.#say(whole, kind));
    }
    this.#unshown.clear();
    for (const [at, call] of callsOf(parts).entries())
      if (call.name !== RESULT_TOOL) this.#unshown.set(callId(seq, at), call);
    return [...chunks, ...this.#endDraft()];
  }

  #show(toolCallId: string): Chunk[] {
    const call = this.#unshown.get(toolCallId);
    if (!call) return [];
    this.#unshown.delete(toolCallId);
    this.#open.add(toolCallId);
    return [{ type: "tool-input-available", toolCallId, toolName: call.name, input: call.args }];
  }

  #ask(pending: Pending): Chunk[] {
    const { id, kind, child, call = id, tool, args } = pending;
    if (kind === "question") {
      if (!child) this.#unshown.delete(call);
      return this.#say(questionOf(pending));
    }
    if (kind !== "approval" || pending.by === "operator") return child ? [] : this.#show(call);
    // A sub-agent's call is in no reply here, so its approval is a part of its own.
    const toolCallId = child ? id : call;
    const chunks = this.#asking.size === 0 && this.#open.size > 0 && !this.#open.has(toolCallId) ? this.#step() : [];
    if (child) this.#unshown.set(id, { name: tool, args });
    this.#asking.set(id, toolCallId);
    return [...chunks, ...this.#show(toolCallId), { type: "tool-approval-request", toolCallId, approvalId: id }];
  }

  #settle(id: string, allow: boolean): Chunk[] {
    const toolCallId = this.#asking.get(id);
    if (toolCallId === undefined) return [];
    this.#asking.delete(id);
    const chunks: Chunk[] = [];
    if (toolCallId === id) {
      this.#open.delete(id);
      chunks.push(
        allow
          ? { type: "tool-output-available", toolCallId, output: "Allowed." }
          : { type: "tool-output-denied", toolCallId },
      );
    }
    return this.#asking.size > 0 ? chunks : [...chunks, ...this.#step()];
  }

  #finish({ call: toolCallId, status, output }: EntryOf<"call_finished">): Chunk[] {
    const shown = this.#show(toolCallId);
    if (!this.#open.delete(toolCallId)) return [];
    if (status === "ok") return [...shown, { type: "tool-output-available", toolCallId, output: outputOf(output) }];
    if (status === "denied") return [...shown, { type: "tool-output-denied", toolCallId }];
    return [...shown, { type: "tool-output-error", toolCallId, errorText: output }];
  }

  #end({ outcome, error = "The run failed.", result }: EntryOf<"run_ended">): Chunk[] {
    const chunks = this.close();
    if (outcome === "cancelled") return [...chunks, { type: "abort" }];
    if (outcome === "failed")
      return [...chunks, { type: "data-error", data: { message: error } }, { type: "error", errorText: error }];
    return result ? [...chunks, { type: "data-result", data: result.output }] : chunks;
  }
}
