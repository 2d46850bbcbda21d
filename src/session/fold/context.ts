import { prune } from "../context/prune.js";
import { withoutRefused } from "../context/refusal.js";
import { callsOf, parseCallId } from "../format/calls.js";
import type { Entry, EntryOf, EntryType } from "../format/events.js";
import { BRIEFING_SECTIONS, type Briefing, type Context, type Item, type Said } from "../format/state.js";
import { carriedState } from "./header.js";

export const EMPTY_CONTEXT: Context = {
  instructions: null,
  callerTools: [],
  briefing: null,
  summary: null,
  carried: "",
  pins: [],
  items: [],
  mediaFrom: 0,
  reasoningFrom: 0,
  prunings: 0,
  saved: 0,
  measured: null,
};

/** Every compaction carries the list, so it is bounded. A file that drops off counts as never read. */
const MOST_SEEN_FILES = 1000;
const MOST_FOLDERS = 100;
const GIT_LINE = /^Git: .*$/m;

function add(context: Context, item: Item): Context {
  return { ...context, items: [...context.items, item] };
}

function addInput(context: Context, seq: number, at: number, { text, source, attachments }: Said): Context {
  return add(context, { kind: "input", seq, at, text, source, attachments });
}

function addNotice(context: Context, seq: number, text: string): Context {
  return add(context, { kind: "notice", seq, text });
}

function replied(context: Context, { seq, model, parts, usage }: EntryOf<"reply">): Context {
  const next = add(context, { kind: "reply", seq, model, parts, results: callsOf(parts).map(() => null) });
  return usage.input > 0 ? { ...next, measured: { seq, tokens: usage.input } } : next;
}

function finished(context: Context, { call, seq, status, output, blob, media }: EntryOf<"call_finished">): Context {
  const { reply, position } = parseCallId(call);
  const at = context.items.findLastIndex((item) => item.seq === reply);
  const item = context.items[at];
  if (item?.kind !== "reply" || item.results[position] !== null) return context;
  const results = item.results.with(position, { seq, status, output, blob, media });
  return { ...context, items: context.items.with(at, { ...item, results }) };
}

function withSeen(context: Context, { seen }: EntryOf<"call_finished">): Context {
  if (!seen) return context;
  const others = (context.seen ?? []).filter(({ path }) => !seen.some((file) => file.path === path));
  return { ...context, seen: [...others, ...seen].slice(-MOST_SEEN_FILES) };
}

function withFolders(context: Context, { folders }: EntryOf<"call_finished">): Context {
  if (!folders) return context;
  return { ...context, folders: [...new Set([...(context.folders ?? []), ...folders])].slice(-MOST_FOLDERS) };
}

/** A new folder's conventions and git's state come often, so they are sent without the rest of their section. */
function changeOf(section: keyof Briefing, before: string, now: string): string {
  const added = section === "conventions" && now.startsWith(before) ? now.slice(before.length).trimStart() : "";
  if (added.startsWith("<file ")) return `More conventions. Each file applies to the work in its own folder:\n${added}`;
  const git = section === "environment" ? GIT_LINE.exec(now)?.[0] : undefined;
  if (git && before.replace(GIT_LINE, () => git) === now) return git;
  return `This replaces the ${section} given earlier:\n${now || "(none)"}`;
}

/** A change is appended, to keep the provider's cache. New instructions must be the system message to outrank the old. */
function briefed(context: Context, { seq, briefing }: EntryOf<"briefed">): Context {
  const known = context.briefing;
  if (!known || !context.items.some((item) => item.kind === "reply")) {
    return { ...context, briefing: { front: briefing, latest: briefing } };
  }
  const changed = BRIEFING_SECTIONS.filter(
    (section) => section !== "instructions" && briefing[section] !== known.latest[section],
  );
  const changes = changed.map((section) => changeOf(section, known.latest[section], briefing[section]));
  const next = {
    ...context,
    briefing: { front: { ...known.front, instructions: briefing.instructions }, latest: briefing },
  };
  if (changes.length === 0) return next;
  // Git's state changes between most runs, and must not take the last word from the person.
  const ahead = changed.join() === "environment" && context.items.at(-1)?.kind === "input";
  return add(next, { kind: "notice", seq, text: changes.join("\n\n"), ...(ahead && { ahead }) });
}

function configured(context: Context, entry: EntryOf<"configured">): Context {
  return {
    ...context,
    instructions: entry.instructions === undefined ? context.instructions : entry.instructions,
    callerTools: entry.callerTools ?? context.callerTools,
    measured: entry.model === undefined ? context.measured : null,
  };
}

/** A message that has already left the context comes back at once. */
function pinned(context: Context, { seq, message, text }: EntryOf<"pinned">): Context {
  const others = context.pins.filter((pin) => pin.seq !== message);
  if (text === null) return { ...context, pins: others };
  const next = { ...context, pins: [...others, { seq: message, text }] };
  const isShown = context.items.some((item) => item.seq === message);
  return isShown ? next : addNotice(next, seq, `The user pinned this earlier message:\n${text}`);
}

function executed(context: Context, { seq, command, exitCode, output, quiet }: EntryOf<"exec_finished">): Context {
  if (quiet) return context;
  const ending = exitCode === null ? "It did not finish." : `It exited with ${exitCode}.`;
  return addNotice(context, seq, `The user ran a command in your shell. ${ending}\n$ ${command}\n${output}`);
}

type Folds = { [T in EntryType]?: (context: Context, entry: EntryOf<T>) => Context };

const FOLDS: Folds = {
  created: (context, entry) => ({ ...context, instructions: entry.instructions ?? null }),
  configured,
  input: (context, entry) => (entry.queued ? context : addInput(context, entry.seq, entry.at, entry)),
  delivered: (context, entry) => (entry.answer ? context : addInput(context, entry.seq, entry.arrivedAt, entry)),
  said: (context, entry) => addInput(context, entry.seq, entry.at, entry),
  reply: replied,
  agent_saved: (context, { saved, seq }) => ({ ...context, agentState: { ...saved, seq } }),
  call_finished: (context, entry) => withFolders(withSeen(finished(context, entry), entry), entry),
  notice: (context, entry) => (entry.audience === "people" ? context : addNotice(context, entry.seq, entry.text)),
  briefed,
  pinned,
  set_aside: (context, { what, seq }) => ({ ...context, [`${what}From`]: seq, measured: null }),
  turn_refused: (context, { from, seq }) => withoutRefused(context, from, seq),
  exec_finished: executed,
  pruned: (context, entry) => prune(context, entry.before),
  compacted: (_, entry) => carriedState(entry).context,
  cleared: (_, entry) => carriedState(entry).context,
  rewound: (_, entry) => carriedState(entry).context,
};

/** The entries that a context is made from. A wake reads no others. */
export const CONTEXT_TYPES = Object.keys(FOLDS) as EntryType[];

export function foldContext(context: Context, entry: Entry): Context {
  const change = FOLDS[entry.type] as ((context: Context, entry: Entry) => Context) | undefined;
  return change ? change(context, entry) : context;
}
