import { fingerprint } from "../../base/hash.js";
import { merged } from "../../base/merged.js";
import { oneLine } from "../../base/text.js";
import type { Checkpoint } from "../format/checkpoint.js";
import { addUsage, NO_USAGE } from "../format/content.js";
import type { BaseEntry, Entry, EntryOf } from "../format/events.js";
import { isForOwner } from "../format/pending.js";
import type { Header, Said, State, Waiting } from "../format/state.js";
import { beginRun, foldRun } from "./run.js";

const TITLE_LENGTH = 80;
const NO_COMMAND = { exec: undefined, operation: undefined };

/** Everything that a fork does not inherit. */
function freshBranch(at: number): Pick<Header, FreshField> {
  const times = { createdAt: at, updatedAt: at };
  return { ...times, inbox: [], run: null, last: null, pending: [], tasks: [], schedules: [], usage: NO_USAGE };
}
type FreshField = "createdAt" | "updatedAt" | "inbox" | "run" | "last" | "pending" | "tasks" | "schedules" | "usage";

export function instructedBy(instructions: string | null | undefined): string | undefined {
  return typeof instructions === "string" ? fingerprint(instructions) : undefined;
}

export function firstHeader(entry: EntryOf<"created">): Header {
  const { type: _type, seq, at, instructions, ...given } = entry;
  const nothingYet = { title: "", parent: null, checkpoint: null, origin: null, todos: [] };
  return { ...given, ...nothingYet, ...freshBranch(at), instructed: instructedBy(instructions), head: seq, base: seq };
}

export function carriedState(entry: BaseEntry): State {
  if (!entry.state) throw new Error(`Entry ${entry.seq} (${entry.type}) carries no state.`);
  return entry.state;
}

function titled(header: Header, said: Said): Partial<Header> {
  return header.title === "" ? { title: oneLine(said.text || (said.attachments?.[0]?.name ?? ""), TITLE_LENGTH) } : {};
}

function checkpointed(header: Header, checkpoint: Checkpoint | undefined): Partial<Header> {
  return checkpoint ? { checkpoint, origin: header.origin ?? checkpoint } : {};
}

function received(header: Header, entry: EntryOf<"input">): Partial<Header> {
  if (!entry.queued) return { run: beginRun(entry), ...titled(header, entry) };
  const fromOwner = entry.source.kind === "person" && !entry.source.guest;
  // A message that settles something pending belongs to the run that asked.
  const asked = header.pending.find(isForOwner);
  const followsUp = entry.answers !== undefined && entry.answers !== asked?.id;
  const settles = fromOwner && asked && !followsUp && entry.delivery === "queue";
  const schedule = entry.source.kind === "schedule" ? entry.source.name : undefined;
  const waiting = { seq: entry.seq, delivery: settles ? "steer" : entry.delivery, fromOwner, schedule } as const;
  return { ...titled(header, entry), inbox: [...header.inbox, followsUp ? { ...waiting, followsUp } : waiting] };
}

function queueChanged({ inbox, held = [] }: Header, { input, change }: EntryOf<"queue_changed">): Partial<Header> {
  const moved = [...inbox, ...held]
    .filter(({ seq }) => seq === input)
    .map((waiting): Waiting => ({ ...waiting, delivery: "queue", followsUp: true }));
  const next = (list: Waiting[], gains: boolean): Waiting[] => [
    ...list.filter(({ seq }) => seq !== input),
    ...(gains ? moved : []),
  ];
  return { inbox: next(inbox, change === "released"), held: next(held, change === "held") };
}

function configured(header: Header, entry: EntryOf<"configured">): Partial<Header> {
  return {
    name: entry.name === undefined ? header.name : entry.name,
    title: entry.title ?? header.title,
    agent: entry.agent === null ? undefined : (entry.agent ?? header.agent),
    model: entry.model ?? header.model,
    approve: entry.approve ?? header.approve,
    ...(entry.approve === "plan" && header.approve !== "plan" && { beforePlan: header.approve }),
    tools: entry.tools ?? header.tools,
    customTools: entry.customTools ?? (entry.tools ? undefined : header.customTools),
    instructed: entry.instructions === undefined ? header.instructed : instructedBy(entry.instructions),
    maxCost: entry.maxCost === null ? undefined : (entry.maxCost ?? header.maxCost),
    outageMs: entry.outageMs === null ? undefined : (entry.outageMs ?? header.outageMs),
    reasoning: entry.reasoning === null ? undefined : (entry.reasoning ?? header.reasoning),
    workspace: entry.workspace ?? header.workspace,
    project: entry.project === undefined ? header.project : entry.project,
  };
}

function forked(entry: EntryOf<"forked">): Partial<Header> {
  const { id, name, workspace, checkpoint } = entry;
  const parent = { id: entry.parent, at: entry.seq - 1 };
  const dropped = { spawn: undefined, held: undefined, compaction: undefined, ...NO_COMMAND, lastReplyTo: undefined };
  return { ...freshBranch(entry.at), ...dropped, id, name, parent, workspace, checkpoint, origin: checkpoint };
}

function changes(header: Header, entry: Entry): Partial<Header> {
  switch (entry.type) {
    case "configured":
      return configured(header, entry);
    case "forked":
      return forked(entry);
    case "input":
      return received(header, entry);
    case "queue_changed":
      return queueChanged(header, entry);
    case "delivered":
      return { inbox: header.inbox.filter(({ seq }) => seq !== entry.input), run: header.run ?? beginRun(entry) };
    case "said":
      return entry.source.kind === "person" || entry.source.kind === "agent" ? titled(header, entry) : {};
    case "reply":
    case "spent":
      return { usage: addUsage(header.usage, entry.usage) };
    case "run_ended":
      return { pending: [], last: { outcome: entry.outcome, error: entry.error } };
    case "asked":
      return { pending: [...header.pending, { ...entry.pending, seq: entry.seq }] };
    case "answered":
    case "withdrawn":
      return { pending: header.pending.filter(({ id }) => id !== entry.id) };
    case "call_finished":
    case "checkpoint":
      return checkpointed(header, entry.checkpoint);
    case "exec_started":
      return { exec: entry.command, operation: entry.operation ? { resumptions: 0 } : undefined };
    case "operation_planned":
      return { operation: header.operation && { ...header.operation, plan: entry.plan } };
    case "operation_resumed":
      return { operation: header.operation && { ...header.operation, resumptions: header.operation.resumptions + 1 } };
    case "exec_finished":
      return { ...NO_COMMAND, ...checkpointed(header, entry.checkpoint) };
    case "task_started":
      return { tasks: [...header.tasks.filter((name) => name !== entry.name), entry.name] };
    case "task_ended":
      return { tasks: header.tasks.filter((name) => name !== entry.name) };
    case "todos_set":
      return { todos: entry.todos };
    case "scheduled":
      return { schedules: [...header.schedules.filter(({ id }) => id !== entry.schedule.id), entry.schedule] };
    case "unscheduled":
      return { schedules: header.schedules.filter(({ id }) => id !== entry.id) };
    case "compaction_requested":
      return { compaction: { requested: true, focus: entry.focus, attempts: header.compaction?.attempts ?? 0 } };
    case "compaction_started":
      return {
        compaction: { requested: false, ...header.compaction, attempts: (header.compaction?.attempts ?? 0) + 1 },
      };
    case "compaction_skipped":
      return { compaction: undefined };
    case "compacted":
      return { compaction: undefined, base: entry.seq };
    case "cleared":
      return { todos: [], last: null, base: entry.seq };
    case "rewound": {
      const { todos, checkpoint } = carriedState(entry).header;
      return { todos, checkpoint, last: null, ...NO_COMMAND, base: entry.seq };
    }
    default:
      return {};
  }
}

/** Housekeeping, which should not move a session up the list. */
const UNNOTICED: ReadonlySet<Entry["type"]> = new Set(["handover_requested", "checkpoint", "outgoing_settled"]);

export function foldHeader(header: Header, entry: Entry): Header {
  const next: Header = merged(header, { head: entry.seq });
  if (!UNNOTICED.has(entry.type)) next.updatedAt = Math.max(header.updatedAt, entry.at);
  if (header.run) {
    next.run = foldRun(header.run, header.pending, entry);
    if (!next.run) next.lastReplyTo = header.run.replyTo;
  }
  return Object.assign(next, changes(next, entry));
}
