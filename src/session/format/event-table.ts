import type { Checkpoint } from "./checkpoint.js";
import {
  blob,
  carriedState,
  checkpoint,
  exact,
  type Field,
  files,
  listOf,
  outgoing,
  pending,
  replyParts,
  searchedText,
  sessionName,
  text,
  textIn,
} from "./event-fields.js";
import { type Entry, type EntryOf, type EntryType, isBase, type SessionEvent } from "./events.js";
import type { Mask } from "./mask.js";
import type { Source } from "./state.js";

/** Numbers, flags and enums can hold no text, blob or checkpoint. Every other field needs a kind. */
type NeedsKind<Value> = string extends Value ? true : [Value] extends [object] ? true : false;
type Row<E> = { [K in keyof E as NeedsKind<NonNullable<E[K]>> extends true ? K : never]-?: Field<NonNullable<E[K]>> };

const said = { text: searchedText, source: textIn<Source>("name"), attachments: files };
const settings = {
  name: sessionName,
  agent: exact,
  model: exact,
  tools: exact,
  customTools: exact,
  instructions: text,
  workspace: exact,
  project: exact,
};

/** What the writer masks, what `gc` keeps and what search sees. A missing event or field does not compile. */
const TABLE: { [T in EntryType]: Row<EntryOf<T>> } = {
  created: { ...settings, id: exact, owner: exact, spawn: exact },
  configured: { ...settings, title: text, callerTools: text },
  forked: { id: exact, parent: exact, name: sessionName, workspace: exact, checkpoint },
  woke: {},
  recovered: {},
  handover_requested: {},

  input: { ...said, key: exact, replyTo: exact, answers: text },
  queue_changed: {},
  // Its text is searched in the input that it repeats.
  delivered: { ...said, text, replyTo: exact },
  said,
  reply: { model: text, parts: replyParts, usage: exact, forCaller: exact },
  agent_saved: { saved: { blobs: ({ files }) => files.flatMap(({ blobs }) => blobs) } },
  model_failed: { failure: textIn("message") },
  retry_scheduled: { cause: text },
  fallback: { model: exact },
  turn_refused: {},
  set_aside: {},
  notice: { text: searchedText, unseen: exact },
  briefed: { briefing: text },
  todos_set: { todos: listOf(textIn("text")) },
  pinned: { text },
  cancel_requested: {},
  stop_hooks: {},
  result_requested: {},
  result_given: { result: text },
  run_ended: { inputs: exact, error: text, usage: exact, result: text },

  call_reviewed: { call: exact, verdict: textIn("reason") },
  call_started: { call: exact },
  call_deferred: { call: exact, child: exact },
  call_finished: {
    call: exact,
    output: searchedText,
    blob,
    media: files,
    checkpoint,
    seen: listOf(textIn("path")),
    folders: text,
  },
  asked: { pending, basis: exact, progress: text },
  answered: { id: exact, text },
  withdrawn: { id: exact },
  spent: { usage: exact },

  // A name or value that a mask would change is refused before it gets here, since it must come back the same.
  step_started: { call: exact, name: text },
  step_finished: { call: exact, name: text, json: text, error: text },
  round_ended: { call: exact, name: text, json: text, forgets: exact },
  wait_started: { call: exact, wait: text },
  wait_ended: { call: exact, name: text, json: text, emit: exact },
  call_suspended: { call: exact, waits: text },
  call_resumed: { call: exact },

  checkpoint: { checkpoint },
  exec_started: { command: text },
  operation_planned: { plan: { checkpoint: (plan) => (plan.kind === "apply" ? plan.changed : null) } },
  operation_resumed: {},
  exec_finished: { command: { ...text, search: (command) => `$ ${command}` }, output: searchedText, blob, checkpoint },
  task_started: { name: exact },
  task_ended: { name: exact },

  compaction_requested: { focus: text },
  compaction_started: {},
  compaction_skipped: {},
  pruned: {},
  compacted: { summary: searchedText, state: carriedState },
  cleared: { state: carriedState },
  rewound: { state: carriedState },

  scheduled: { schedule: textIn("prompt", "paused") },
  unscheduled: { id: exact },
  outgoing: { to: exact, message: outgoing },
  outgoing_settled: { error: text },
  annotated: { topic: exact, data: text },
};

const ROWS = new Map(
  Object.entries(TABLE).map(([type, row]) => [type as EntryType, Object.entries(row) as [string, Field<unknown>][]]),
);

/** Calls `visit` for each field that is set in an event. Every append comes here several times. */
function forFields(event: SessionEvent, visit: (field: Field<unknown>, value: unknown, name: string) => void): void {
  for (const [name, field] of ROWS.get(event.type) ?? []) {
    const value: unknown = event[name as keyof SessionEvent];
    if (value !== undefined && value !== null) visit(field, value, name);
  }
}

function collect<T>(
  event: SessionEvent,
  of: (field: Field<unknown>, value: unknown) => T | T[] | null | undefined,
): T[] {
  let found: T[] = [];
  forFields(event, (field, value) => {
    const more = of(field, value);
    if (more !== undefined && more !== null) found = found.concat(more);
  });
  return found;
}

/** The events that have a field with any of these properties. */
export function typesWith(...properties: (keyof Field<unknown>)[]): EntryType[] {
  const has = ([, field]: [string, Field<unknown>]): boolean => properties.some((property) => property in field);
  return [...ROWS].flatMap(([type, row]) => (row.some(has) ? type : []));
}

export function maskEvent<E extends SessionEvent>(event: E, mask: Mask): E {
  const masked = { ...event };
  forFields(event, (field, value, name) => {
    if (field.mask) masked[name as keyof E] = field.mask(value, mask) as E[keyof E];
  });
  return masked;
}

/** What search and recall see of an entry. When `blob` is set, it holds the whole of which `text` is a part. */
export function searchable(entry: Entry): { text: string; blob?: string } | undefined {
  const texts = collect(entry, (field, value) => field.search?.(value));
  return texts.length > 0 ? { text: texts.join("\n"), blob: "blob" in entry ? entry.blob : undefined } : undefined;
}

/** The blobs that an entry names, apart from those of its checkpoints. */
export function blobsOf(entry: Entry): string[] {
  return collect(entry, (field, value) => field.blobs?.(value));
}

export function checkpointsOf(entry: Entry): Checkpoint[] {
  return collect(entry, (field, value) => field.checkpoint?.(value));
}

/** An entry as followers get it. */
export function withoutState(entry: Entry): Entry {
  if (!isBase(entry)) return entry;
  const { state: _state, ...rest } = entry;
  return rest;
}
