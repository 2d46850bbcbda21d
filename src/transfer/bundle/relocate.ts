import { firstHeader, foldHeader } from "../../session/fold/header.js";
import type { Checkpoint, WorkspaceRef } from "../../session/format/checkpoint.js";
import { type BaseEntry, type Entry, type EntryOf, isBase } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import { IMPORT_TOPIC } from "../transcripts/write/progress.js";

export const PAUSED = "It came in a bundle. Import that with --trust to turn it on.";

/** The ids and settings that a session gets in the bundle, or in the home that imports it. */
export interface Destination {
  id: string;
  owner: string;
  approve: Header["approve"];
  /** Empty for the bundle's own session. */
  ancestors: string[];
  sessionId(old: string): string | undefined;
  scheduleId(old: string): string;
  checkpoint(old: Checkpoint): Checkpoint;
  tools(old: string[]): string[];
}

function managed(name: string): WorkspaceRef {
  return { kind: "managed", name };
}

/** A placeholder for an entry that is left out, since later entries refer to positions. */
function omitted({ seq, at, type }: Entry): Entry {
  return { type: "annotated", seq, at, topic: "omitted", data: { type } };
}

/**
 * Rewrites a log, entry by entry, without what binds it to one home: its owner, directories, chats and permissions.
 * Export does this so that they don't leave, and import does it again because a bundle can say anything.
 */
export class Relocation {
  #header: Header | undefined;

  constructor(private readonly to: Destination) {}

  get header(): Header {
    if (!this.#header) throw new Error("A log must begin with `created`.");
    return this.#header;
  }

  next(given: Entry): Entry {
    const entry = isBase(given) ? this.#rebased(given) : this.#rewritten(given);
    this.#header = entry.type === "created" ? firstHeader(entry) : foldHeader(this.header, entry);
    return entry;
  }

  #created({ seq, at, agent, model, tools, customTools, instructions, group, spawn: old }: EntryOf<"created">): Entry {
    const { id, owner, approve, ancestors } = this.to;
    const spawn = ancestors.length > 0 ? { ancestors, call: old?.call ?? "0.0", mode: old?.mode ?? "read" } : undefined;
    const local = { id, owner, name: null, approve, workspace: managed(id), project: null, spawn };
    const kept = { agent, model, tools: this.#tools(tools, customTools), instructions, group };
    return { type: "created", seq, at, ...kept, ...local };
  }

  /** A program's own tool does not come along, and a built-in one of its name must not take its place. */
  #tools(tools: string[], custom: readonly string[] = []): string[] {
    return this.to.tools(tools.filter((name) => !custom.includes(name)));
  }

  /** The header is folded again, never taken from the entry. The briefing describes the old machine. */
  #rebased(entry: BaseEntry): Entry {
    if (!entry.state) return entry;
    const { todos, checkpoint } = entry.state.header;
    const context = { ...entry.state.context, briefing: null, callerTools: [] };
    const carried = { ...this.header, todos, checkpoint: checkpoint && this.to.checkpoint(checkpoint) };
    const header = foldHeader(this.header, { ...entry, state: { header: carried, context } });
    return { ...entry, state: { header, context } };
  }

  #rewritten(entry: Entry): Entry {
    const to = this.to;
    const { seq, at } = entry;
    switch (entry.type) {
      case "created":
        return this.#created(entry);
      case "configured": {
        const { title, agent, model, instructions } = entry;
        const tools = entry.tools && this.#tools(entry.tools, entry.customTools);
        return { type: "configured", seq, at, title, agent, model, instructions, tools };
      }
      case "forked": {
        const checkpoint = entry.checkpoint && to.checkpoint(entry.checkpoint);
        return { ...entry, id: to.id, name: null, workspace: managed(to.id), checkpoint };
      }
      case "input":
        return { ...entry, key: undefined, replyTo: undefined };
      case "delivered":
        return { ...entry, replyTo: undefined };
      case "call_deferred":
        return { ...entry, child: entry.child && to.sessionId(entry.child) };
      case "call_finished":
      case "exec_finished":
        return { ...entry, checkpoint: entry.checkpoint && to.checkpoint(entry.checkpoint) };
      case "checkpoint":
        return { ...entry, checkpoint: to.checkpoint(entry.checkpoint) };
      case "annotated":
        return entry.topic === IMPORT_TOPIC || entry.topic === "omitted" ? entry : omitted(entry);
      case "scheduled":
        return { ...entry, schedule: { ...entry.schedule, id: to.scheduleId(entry.schedule.id), replyTo: undefined } };
      case "unscheduled":
        return { ...entry, id: to.scheduleId(entry.id) };
      case "briefed":
      case "operation_planned":
      case "outgoing":
      case "task_started":
      case "task_ended":
        return omitted(entry);
      default:
        return entry;
    }
  }
}
