import { describe, expect, test } from "vitest";
import {
  answered,
  asked,
  CANCEL,
  calls,
  deferred,
  delivered,
  ended,
  failed,
  finished,
  input,
  logOf,
  NOW,
  RECOVERED,
  reply,
  type Step,
  scheduled,
  started,
  stateOf,
  TURN,
} from "../builders.suite.js";
import { NO_USAGE } from "../format/content.js";
import { isBase } from "../format/events.js";
import { State } from "../format/state.js";
import { fold, foldAll } from "./fold.js";
import { cleared, rewound, withState } from "./rebase.js";

type Row = [name: string, log: Step[], expected: object];

function frozen<T>(value: T): T {
  if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

/** Each row also shows that `fold` changes no argument, gives a valid state, and can start at the last base entry. */
function table(title: string, part: (state: State) => unknown, rows: Row[]) {
  describe(title, () => {
    test.each(rows)("%s", (_, steps, expected) => {
      const entries = frozen(logOf(steps));
      const state = entries.slice(1).reduce((before, entry) => fold(frozen(before), entry), stateOf([]));
      expect(part(state)).toMatchObject(expected);
      expect(State.parse(state)).toEqual(state);
      expect(foldAll(entries.slice(Math.max(0, entries.findLastIndex(isBase))))).toEqual(state);
    });
  });
}

const point = (files: string) => ({ store: "s", files: files.repeat(40), git: null, shell: null, services: 0 });
const checkpoint = (files: string): Step => ({ type: "checkpoint", checkpoint: point(files), reason: "run" });
const todos = (text: string): Step => ({ type: "todos_set", todos: [{ text, status: "pending" }] });
const spent = (cost: number): Step => ({ type: "spent", usage: { ...NO_USAGE, cost } });
const limit = (limit: string, child?: string) => asked({ kind: "question", tool: "continue", args: { limit }, child });
const CHAT = { channel: "slack", chat: "C1" };
const APPROVAL = [input(), calls("guarded"), asked({ call: "3.0" })];
const EXEC: Step = { type: "exec_started", command: "make" };
const executed = (more: object = {}): Step => ({
  type: "exec_finished",
  command: "make",
  exitCode: 2,
  output: "Oops",
  ...more,
});
const TASK: Step = { type: "task_started", name: "build" };
const ATTEMPT: Step = { type: "compaction_started" };
const CLEAR: Step = (state) => cleared(state, NOW);
const COMPACTED: Step = ({ header, context }) => {
  const event = { type: "compacted", summary: "So far.", by: "model", tokensBefore: 9, tokensAfter: 1 } as const;
  return withState(event, { header, context: { ...context, items: [], summary: event.summary } }, NOW);
};
const FORKED: Step = {
  type: "forked",
  id: "f",
  parent: "s",
  name: "twin",
  workspace: { kind: "managed", name: "f" },
  checkpoint: point("b"),
};

table("the run", ({ header }) => header.run, [
  ["input begins it", [input("Hi", { replyTo: CHAT })], { id: 2, inputs: [2], replyTo: CHAT, replied: false }],
  ["a delivery begins it", [input(), input(), ended(), delivered(3)], { id: 5, inputs: [3] }],
  ["a schedule is remembered", [input("Tick", { source: { kind: "schedule", name: "t" } })], { schedule: "t" }],
  ["a steer joins it", [input(), input(), reply(), delivered(3)], { id: 2, inputs: [2, 3], replied: false }],
  ["an interrupt stops it", [input(), input("Stop", { delivery: "interrupt" })], { stopping: true }],
  ["a cancel stops it", [input(), CANCEL], { stopping: true }],
  ["a reply counts", [input(), spent(1), reply("Hi", { cost: 2 })], { replied: true, steps: 1, cost: 3 }],
  ["calls open", [input(), calls("read", "write")], { replied: false, calls: [{ id: "3.0" }, { id: "3.1" }] }],
  [
    "calls start and are deferred",
    [input(), calls("read", "write", "write"), started("3.0"), deferred("3.1", { child: "c", deadline: 9 })],
    { calls: [{ phase: "started" }, { phase: "deferred", child: "c", deadline: 9 }, { phase: "new" }] },
  ],
  ["a result closes its call", [input(), calls("read", "read"), finished("3.1")], { calls: [{ id: "3.0" }] }],
  ["a call is asked about", APPROVAL, { calls: [{ phase: "asked" }] }],
  ["and allowed", [...APPROVAL, answered(true)], { calls: [{ phase: "allowed" }] }],
  ["or denied", [...APPROVAL, answered(false, "No.")], { calls: [{ phase: "denied", said: "No." }] }],
  [
    "a sub-agent's call of the same id is another call",
    [input(), calls("write"), asked({ call: "3.0", child: "c" }), answered(true)],
    { calls: [{ phase: "new" }] },
  ],
  [
    "more steps renew no money",
    [input(), reply("", { cost: 2 }), limit("steps"), answered(true)],
    { steps: 0, cost: 2 },
  ],
  ["more money renews both", [input(), reply("", { cost: 2 }), limit("cost"), answered(true)], { steps: 0, cost: 0 }],
  ["a no at a limit stops it", [input(), limit("steps"), answered(false)], { stopping: true }],
  ["a no to a sub-agent does not", [input(), limit("steps", "c"), answered(false)], { stopping: false }],
  [
    "failures add up",
    [input(), failed("overflow"), failed("transient")],
    { failures: 2, overflows: 1, failure: { kind: "transient", at: NOW } },
  ],
  ["a reply forgets them", [input(), failed("overflow"), reply()], { failures: 0, overflows: 0, failure: undefined }],
  ["so does a new model", [input(), failed("auth"), { type: "configured", model: "n" }], { failures: 0 }],
  ["a new title does not", [input(), failed("auth"), { type: "configured", title: "T" }], { failures: 1 }],
  ["a compaction deals with one", [input(), failed("overflow"), COMPACTED], { overflows: 1, failure: undefined }],
  ["recoveries add up", [input(), RECOVERED, RECOVERED], { recoveries: 2 }],
  ["a reply resets them", [input(), RECOVERED, reply()], { recoveries: 0 }],
  ["a result resets them", [input(), calls("write"), RECOVERED, finished("3.0")], { recoveries: 0 }],
  [
    "a crash report does not",
    [input(), calls("write"), RECOVERED, finished("3.0", { status: "interrupted" })],
    { recoveries: 1 },
  ],
]);

table("the header", ({ header }) => header, [
  ["begins empty", [], { id: "s", head: 1, base: 1, title: "", run: null, last: null, inbox: [], checkpoint: null }],
  ["takes its title from the first input", [input("One\ntwo"), input("Three")], { title: "One two" }],
  [
    "takes no title from a program's history",
    [{ type: "said", text: "Hi", source: { kind: "program" } }],
    { title: "" },
  ],
  ["queues input during a run", [input(), input()], { inbox: [{ seq: 3, delivery: "queue", fromOwner: true }] }],
  ["queues input during a command", [EXEC, input()], { run: null, exec: "make", inbox: [{ seq: 3 }] }],
  ["makes a steer of a message that settles", [...APPROVAL, input()], { inbox: [{ delivery: "steer" }] }],
  [
    "leaves a guest's message queued",
    [...APPROVAL, input("Hi", { source: { kind: "person", guest: true } })],
    { inbox: [{ delivery: "queue", fromOwner: false }] },
  ],
  ["drops delivered input", [input(), input(), input(), delivered(3)], { inbox: [{ seq: 4 }] }],
  ["lists what is pending", APPROVAL, { pending: [{ id: "p", seq: 4 }] }],
  ["drops what is answered", [...APPROVAL, answered(true)], { pending: [] }],
  ["drops what is withdrawn", [...APPROVAL, { type: "withdrawn", id: "p" }], { pending: [] }],
  [
    "keeps a run's outcome and chat",
    [input("Hi", { replyTo: CHAT }), limit("steps"), ended("failed", "Oops")],
    { run: null, pending: [], last: { outcome: "failed", error: "Oops" }, lastReplyTo: CHAT },
  ],
  ["sums usage", [input(), reply("", { input: 5, cost: 1 }), ended(), spent(2)], { usage: { input: 5, cost: 3 } }],
  [
    "changes only the given settings",
    [
      { type: "configured", name: "n", maxCost: 1, approve: "auto" },
      { type: "configured", name: null, maxCost: null, instructions: null },
    ],
    { name: null, maxCost: undefined, instructed: undefined, approve: "auto", model: "m" },
  ],
  [
    "keeps the first and the last checkpoint",
    [input(), calls("write"), checkpoint("a"), finished("3.0", { checkpoint: point("b") })],
    { origin: point("a"), checkpoint: point("b") },
  ],
  ["ends a command", [EXEC, executed({ checkpoint: point("a") })], { exec: undefined, checkpoint: point("a") }],
  ["lists a task once", [TASK, TASK], { tasks: ["build"] }],
  ["drops a task that ended", [TASK, { type: "task_ended", name: "build" }], { tasks: [] }],
  ["replaces a schedule", [scheduled(1), scheduled(2)], { schedules: [{ nextAt: 2 }] }],
  ["removes a schedule", [scheduled(1), { type: "unscheduled", id: "tick" }], { schedules: [] }],
  [
    "counts attempts to compact",
    [ATTEMPT, { type: "compaction_requested", focus: "Tests" }, ATTEMPT],
    { compaction: { requested: true, focus: "Tests", attempts: 2 } },
  ],
  ["forgets a skipped compaction", [ATTEMPT, { type: "compaction_skipped" }], { compaction: undefined }],
  ["starts anew at a compaction", [ATTEMPT, COMPACTED], { compaction: undefined, base: 3 }],
  ["never moves back in time", [{ type: "woke", at: NOW + 5 }, { type: "woke" }], { updatedAt: NOW + 5 }],
  ["ignores housekeeping's time", [{ type: "handover_requested", at: NOW + 5 }], { head: 2, updatedAt: NOW }],
]);

const pin = (message: number, text: string | null): Step => ({ type: "pinned", message, text });
const notice = (audience: "model" | "people" | "both"): Step => ({ type: "notice", text: audience, audience });
const containing = (text: string) => ({ kind: "notice", text: expect.stringContaining(text) });
const briefed = (memory: string): Step => ({
  type: "briefed",
  briefing: { instructions: "", environment: "", conventions: "", skills: "", memory },
});

table("the context", ({ context }) => context, [
  ["holds a turn", TURN, { instructions: "Work.", items: [{ text: "Hello" }, { kind: "reply", results: [] }] }],
  ["holds no queued input", [input(), input()], { items: [{ seq: 2 }] }],
  ["holds it once delivered", [input(), input(), delivered(3, { arrivedAt: 7 })], { items: [{}, { seq: 4, at: 7 }] }],
  ["unless it was an answer", [input(), input(), delivered(3, { answer: true })], { items: [{ seq: 2 }] }],
  [
    "puts a result beside its call",
    [input(), calls("read", "read"), finished("3.1")],
    { items: [{}, { results: [null, { seq: 4, status: "ok", output: "Fine." }] }] },
  ],
  ["leaves out notices for people", [notice("model"), notice("people"), notice("both")], { items: [{}, { seq: 4 }] }],
  ["tells of a command", [EXEC, executed()], { items: [containing("exited with 2.\n$ make\nOops")] }],
  ["tells of a cut-off command", [EXEC, executed({ exitCode: null })], { items: [containing("did not finish")] }],
  ["hides a quiet command", [EXEC, executed({ quiet: true })], { items: [] }],
  ["replaces an unsent briefing", [briefed("a"), briefed("b")], { briefing: { front: { memory: "b" } }, items: [] }],
  [
    "appends a change to a sent one",
    [briefed("a"), ...TURN, briefed("b")],
    { briefing: { front: { memory: "a" }, latest: { memory: "b" } }, items: [{}, {}, containing("memory given")] },
  ],
  ["pins a message", [...TURN, pin(2, "Hello")], { pins: [{ seq: 2, text: "Hello" }], items: { length: 2 } }],
  ["brings back a pinned one that left", [...TURN, COMPACTED, pin(2, "Hello")], { items: [containing("Hello")] }],
  ["unpins", [...TURN, pin(2, "Hello"), pin(2, null)], { pins: [] }],
  ["keeps the provider's count", [input(), reply("", { input: 9 })], { measured: { seq: 3, tokens: 9 } }],
  [
    "but not for a new model",
    [input(), reply("", { input: 9 }), { type: "configured", model: "n" }],
    { measured: null },
  ],
  ["sets media aside", [input(), { type: "set_aside", what: "media" }], { mediaFrom: 3, reasoningFrom: 0 }],
  [
    "prunes long results",
    [input(), calls("read"), finished("3.0", { output: "x".repeat(999) }), { type: "pruned", before: 4 }],
    { prunings: 1, items: [{}, { results: [{ output: expect.stringMatching(/^x{100}\n\[… old result/) }] }] },
  ],
]);

const EARLY = [checkpoint("a"), todos("Early"), ...TURN];
const LATE = [...EARLY, checkpoint("b"), todos("Late"), scheduled(1), input(), reply("", { cost: 1 }), ended()];
const rewind = (scope: "all" | "conversation" | "files", files: string): Step[] => [
  ...LATE,
  (state) => rewound(state, { scope, state: stateOf(EARLY), checkpoint: point(files) }, NOW),
];
/** What a clear and a rewind leave as it is. */
const KEPT = { base: 13, last: null, schedules: [{ id: "tick" }], usage: { cost: 1 }, origin: point("a") };

table("branches", (state) => state, [
  [
    "a clear keeps instructions and files",
    [...LATE, CLEAR],
    { header: { ...KEPT, todos: [], checkpoint: point("b") }, context: { instructions: "Work.", items: [] } },
  ],
  [
    "a rewind restores conversation, todos and files",
    rewind("all", "a"),
    { header: { ...KEPT, todos: [{ text: "Early" }], checkpoint: point("a") }, context: { items: { length: 2 } } },
  ],
  [
    "a rewind of the conversation says that files stayed",
    rewind("conversation", "b"),
    { header: { ...KEPT, checkpoint: point("b") }, context: { items: [{}, {}, containing("later work")] } },
  ],
  [
    "a rewind of files keeps the conversation",
    rewind("files", "a"),
    {
      header: { ...KEPT, todos: [{ text: "Late" }] },
      context: { items: [{}, {}, {}, {}, containing("put the files")] },
    },
  ],
  [
    "a fork inherits the conversation, and no work",
    [...LATE, TASK, input(), limit("steps"), input(), ATTEMPT, FORKED],
    {
      header: {
        ...{ id: "f", name: "twin", parent: { id: "s", at: 17 }, origin: point("b"), todos: [{ text: "Late" }] },
        ...{ run: null, inbox: [], pending: [], tasks: [], schedules: [], compaction: undefined, usage: NO_USAGE },
      },
      context: { items: { length: 5 } },
    },
  ],
]);

test("a fold starts only at the first entry or at one that carries a state", () => {
  expect(() => foldAll([])).toThrow("can't start at nothing");
  expect(() => foldAll(logOf(TURN).slice(1))).toThrow("can't start at entry 2 (input)");
  expect(() => foldAll([{ type: "cleared", seq: 5, at: NOW }])).toThrow("carries no state");
});
