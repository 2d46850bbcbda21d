import { streamedText } from "../../api/completion.js";
import { outageTimes } from "../../api/outage.js";
import { questionOf } from "../../api/question.js";
import { callId, callsOf } from "../../session/format/calls.js";
import { addUsage, type CallPart, type Finish, NO_USAGE } from "../../session/format/content.js";
import type { Entry, EntryOf } from "../../session/format/events.js";
import { WAITS_FOR_EVENT, WAITS_FOR_STAFF } from "../../session/format/pending.js";
import type { Pending } from "../../session/format/state.js";
import { unixTime } from "./backend.js";
import { approvalId, conversationId, responseId, wireCallId } from "./ids.js";
import {
  type Ending,
  ending,
  endingAfter,
  type Heading,
  itemId,
  messageItem,
  type OutputItem,
  type ResponseObject,
  responseObject,
  type Setup,
} from "./response-object.js";
import type { ResponseRecord } from "./response-record.js";

/** The agent's own tools appear as those of an MCP server, the one kind of server tool that can ask for approval. */
const SERVER = "perdure";

function argumentsOf({ name, args }: Pick<CallPart, "name" | "args">): { name: string; arguments: string } {
  return { name, arguments: JSON.stringify(args) };
}

/** A response, worked out from the log. It ends with its run, or where the run waits for the caller. */
export class ResponseFold {
  readonly record: ResponseRecord;
  readonly output: OutputItem[] = [];
  /** Whether its run has begun. A message may queue behind another run. */
  active = false;
  /** The last entry that belongs to it, once it has ended. */
  end: number | undefined;
  readonly #heading: Heading;
  readonly #open = new Map<string, { call: CallPart; waitsFor?: "caller" | "child" }>();
  #ending = ending("in_progress");
  #usage = NO_USAGE;
  #finish: Finish = "stop";
  #outage: ResponseObject["outage"];
  #input: number | undefined;
  #taken = false;

  constructor(record: ResponseRecord, setup: Setup) {
    this.record = record;
    this.#heading = {
      id: responseId(record),
      created_at: unixTime(record.at),
      model: record.model,
      store: true,
      background: record.background,
      previous_response_id: record.previous,
      conversation: record.inConversation ? { id: conversationId(record.session) } : null,
      metadata: record.metadata,
      ...setup,
    };
  }

  /** Feed it the entries after this one. */
  get after(): number {
    return (this.record.resumes ?? this.record.seq) - 1;
  }

  response(): ResponseObject {
    const usage = this.end === undefined ? undefined : this.#usage;
    const outage = this.end === undefined && this.#outage && { outage: this.#outage };
    return { ...responseObject(this.#heading, this.#ending, [...this.output], usage), ...outage };
  }

  add(entry: Entry): void {
    if (this.end !== undefined) return;
    this.#begin(entry);
    if (this.active) this.#collect(entry);
    this.#track(entry);
    const unqueued = entry.type === "queue_changed" && entry.input === this.#input;
    if (!this.active && !unqueued) return;
    const end = unqueued ? ending("cancelled") : this.#endingAt(entry);
    if (!end) return;
    this.#ending = end;
    this.end = entry.seq;
  }

  #begin(entry: Entry): void {
    const mine = entry.type === "input" && entry.key === responseId(this.record);
    if (mine) this.#input = entry.seq;
    if ((mine && !entry.queued) || (entry.type === "delivered" && entry.input === this.#input)) this.#taken = true;
    if (this.#taken || (entry.seq === this.record.seq && this.record.resumes !== undefined)) this.active = true;
  }

  #track(entry: Entry): void {
    if (entry.type === "reply") {
      this.#open.clear();
      for (const [at, call] of callsOf(entry.parts).entries()) this.#open.set(callId(entry.seq, at), { call });
    } else if (entry.type === "call_finished") this.#open.delete(entry.call);
    else if (entry.type === "call_deferred") {
      const open = this.#open.get(entry.call);
      if (open) open.waitsFor = entry.child ? "child" : "caller";
    }
  }

  #collect(entry: Entry): void {
    if (entry.seq === this.record.seq) for (const pending of this.record.pending) this.#ask(pending);
    if (entry.type === "reply" || entry.type === "spent") this.#usage = addUsage(this.#usage, entry.usage);
    if (entry.type === "retry_scheduled") this.#outage = { cause: entry.cause, ...outageTimes(entry) };
    else if (entry.type === "reply") {
      this.#outage = undefined;
      this.#finish = entry.finish;
      this.#say(streamedText(entry.parts));
    } else if (entry.type === "model_failed") this.#finish = entry.failure.kind === "refused" ? "filtered" : "stop";
    else if (entry.type === "asked") this.#ask(entry.pending);
    else if (entry.type === "call_deferred" || entry.type === "call_finished") this.#called(entry);
  }

  #endingAt(entry: Entry): Ending | undefined {
    if (entry.type === "run_ended" && (this.#taken || !this.record.sends)) {
      if (entry.outcome === "failed") return this.#failed(entry.error ?? "The run failed.");
      return entry.outcome === "completed" ? endingAfter(this.#finish) : ending(entry.outcome);
    }
    const asks = entry.type === "asked" || (entry.seq === this.record.seq && this.record.pending.length > 0);
    const blocked =
      this.output.some(({ type }) => type === "function_call") &&
      [...this.#open.values()].every(({ waitsFor }) => waitsFor);
    return asks || blocked ? ending("completed") : undefined;
  }

  /** A refusal and the output limit make a response `incomplete`, which has no field for the reason in words. */
  #failed(error: string): Ending {
    const end = endingAfter(this.#finish);
    if (end.status !== "incomplete") return ending("failed", error);
    this.#say(this.output.length > 0 ? `\n\n${error}` : error);
    return end;
  }

  #id(prefix: string): string {
    return itemId(prefix, this.#heading.id, this.output.length);
  }

  #say(text: string): void {
    if (text !== "") this.output.push(messageItem(this.#id("msg"), text));
  }

  #ask(pending: Pending): void {
    const { id, kind, tool, args } = pending;
    if (kind !== "approval" || pending.by) {
      this.#say(pending.by ? WAITS_FOR_STAFF : kind === "event" ? WAITS_FOR_EVENT : questionOf(pending));
      return;
    }
    this.output.push({
      type: "mcp_approval_request",
      id: approvalId(id),
      server_label: SERVER,
      ...argumentsOf({ name: tool, args }),
    });
  }

  #called(entry: EntryOf<"call_deferred" | "call_finished">): void {
    const open = this.#open.get(entry.call);
    if (!open || open.waitsFor === "caller") return;
    const call = argumentsOf(open.call);
    if (entry.type === "call_finished") {
      const result =
        entry.status === "ok"
          ? { status: "completed", output: entry.output, error: null }
          : { status: "failed", output: null, error: entry.output };
      this.output.push({ type: "mcp_call", id: this.#id("mcp"), server_label: SERVER, ...call, ...result });
    } else if (!entry.child) {
      const call_id = wireCallId(this.record.session, entry.call);
      this.output.push({ type: "function_call", id: this.#id("fc"), call_id, status: "completed", ...call });
    }
  }
}
