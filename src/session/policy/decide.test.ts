import { describe, expect, test } from "vitest";
import {
  answered,
  asked,
  CANCEL,
  calls,
  deferred,
  ended,
  failed,
  finished,
  type Given,
  input,
  NOW,
  RECOVERED,
  reply,
  runtimeStateOf,
  type Step,
  scheduled,
  started,
  stateOf,
  TURN,
  times,
} from "../builders.suite.js";
import { type Finish, NO_USAGE, type ReplyPart } from "../format/content.js";
import { decide, decideAfterError } from "./decide.js";
import { eventsOfOutcome } from "./reply.js";

type Row = [name: string, log: Step[], expected: object, given?: Given];

function table(title: string, rows: Row[]) {
  describe(title, () => {
    for (const [name, log, expected, given] of rows) {
      test(name, () => {
        const state = stateOf(log);
        expect(decide(state, runtimeStateOf(state, given))).toMatchObject(expected);
      });
    }
  });
}

const GENERATE = { kind: "generate" };
const PREPARE = { kind: "prepare" };
const wait = (until: number | null) => ({ kind: "wait", until });
const deliver = (input: number) => ({ kind: "deliver", input });
const execute = (...calls: string[]) => ({ kind: "execute", calls });
const record = (event: object) => ({ kind: "record", events: [event] });
const result = (status: string, output: string) => record({ type: "call_finished", call: "3.0", status, output });
const fail = (error: string) => ({ kind: "end", outcome: "failed", error: expect.stringContaining(error) });
const abandon = (status: string, output: string) => ({
  kind: "abandon",
  call: { id: "3.0" },
  status,
  output: expect.stringContaining(output),
});

const steer = input("Steer", { delivery: "steer" });
const interrupt = input("Stop", { delivery: "interrupt" });
const COMPACT: Step = { type: "compaction_requested" };
const EXEC: Step = { type: "exec_started", command: "make" };
const OPERATION: Step = { type: "exec_started", command: "perdure rewind 1", operation: true };
const PLAN = { kind: "rewind", to: 1, scope: "all", undo: 1, handEdits: null } as const;
const PLANNED: Step[] = [OPERATION, { type: "operation_planned", plan: PLAN }];
const RESUMED: Step = { type: "operation_resumed" };
const givenUp = (why: RegExp) => record({ type: "exec_finished", exitCode: null, output: expect.stringMatching(why) });
const TASK: Step = { type: "task_started", name: "build" };
const APPROVAL = [input(), calls("guarded"), asked({ call: "3.0" })];
const QUESTION = [input(), calls("question"), asked({ call: "3.0", kind: "question" })];
const CHILD = [input(), calls("write"), deferred("3.0", { child: "c", deadline: NOW + 9 })];

table("between runs", [
  ["a new session waits", [], wait(null)],
  ["a finished session waits, with nothing prepared", TURN, wait(null), { prepared: false }],
  ["queued input goes in order", [input(), input(), input(), ended()], deliver(3)],
  ["a late steer goes before queued input", [input(), input(), steer, ended()], deliver(4)],
  ["an interrupt goes before a steer", [input(), steer, interrupt, ended("cancelled")], deliver(4)],
  ["a future schedule sets the wait", [scheduled(NOW + 9), scheduled(NOW + 5, { id: "b" })], wait(NOW + 5)],
  ["a paused schedule never fires", [scheduled(NOW, { paused: "Off." })], wait(null)],
]);

table("what happened outside the conversation comes first", [
  ["a cut-off command", [TASK, scheduled(NOW), EXEC, input()], { kind: "report_exec", command: "make" }],
  ["a cut-off rewind is finished, even after a cancel", [...PLANNED, CANCEL], { kind: "finish_operation", plan: PLAN }],
  ["one that had changed nothing is dropped", [OPERATION, input()], givenUp(/before this changed any file/)],
  ["one that keeps dying is given up", [...PLANNED, ...times(9, RESUMED)], givenUp(/half done. Entry 1 has the files/)],
  ["a task whose process is gone", [scheduled(NOW), TASK, input()], { kind: "report_task", name: "build" }],
  ["but not a task that still runs", [TASK], wait(null), { liveTasks: ["build"] }],
  ["a due schedule, even during a run", [scheduled(NOW), input(), CANCEL], { kind: "fire", schedule: { id: "tick" } }],
]);

table("a run", [
  ["is prepared first", [input()], PREPARE, { prepared: false }],
  ["calls the model", [input()], GENERATE],
  ["calls it again after the last result", [input(), calls("write"), finished("3.0")], GENERATE],
  ["ends on a reply", [input(), reply()], { kind: "end", outcome: "completed" }, { prepared: false }],
  ["ends on a reply though a steer waits", [input(), steer, reply()], { kind: "end", outcome: "completed" }],
  ["takes a steer before the next request", [input(), input(), steer], deliver(4), { prepared: false }],
  ["holds a steer until its calls have results", [input(), calls("write"), steer], execute("3.0")],
  ["leaves queued input for the next run", [input(), input()], GENERATE],
  ["fails when its owner may spend no more", [input()], fail("Over budget."), { refusal: "Over budget." }],
]);

table("a run that must stop", [
  ["ends on a cancel", [input(), CANCEL], { kind: "end", outcome: "cancelled" }, { prepared: false }],
  ["ends on an interrupt", [input(), interrupt], { kind: "end", outcome: "cancelled" }],
  ["closes a call that never began", [input(), calls("write"), CANCEL], abandon("interrupted", "call began")],
  ["closes a call that awaits approval", [...APPROVAL, CANCEL], abandon("interrupted", "call began")],
  [
    "closes a call that has asked a question of its own",
    [input(), calls("write"), started("3.0"), { ...asked({ call: "3.0" }), progress: "half" }, CANCEL],
    abandon("interrupted", "had a result"),
  ],
  [
    "closes a hosted agent's call, which may have run unasked",
    [{ type: "configured", agent: "own", model: "hosted/own" }, input(), calls("write"), CANCEL],
    { kind: "abandon", output: expect.stringContaining("had a result") },
  ],
  ["closes a sub-agent's call", [...CHILD, CANCEL], abandon("interrupted", "had a result")],
  ["reruns nothing", [input(), calls("retry"), started("3.0"), CANCEL], { kind: "report_crash", call: "3.0" }],
  ["goes on at the limit of recoveries", [input(), RECOVERED], GENERATE],
  ["is given up past that limit", [input(), RECOVERED, RECOVERED], fail("died 2 times")],
]);

table("calls", [
  ["need a prepared session", [input(), calls("write")], PREPARE, { prepared: false }],
  ["that write run one at a time", [input(), calls("write", "write", "read")], execute("3.0")],
  ["that read run together", [input(), calls("read", "read", "write", "read")], execute("3.0", "3.1")],
  ["that read stop at an approval", [input(), calls("read", "guardedRead", "read")], execute("3.0")],
  ["that read run 16 at most", [input(), calls(...times(20, "read" as const))], { calls: { length: 16 } }],
  ["cut off are reported", [input(), calls("write"), started("3.0")], { kind: "report_crash", call: "3.0" }],
  ["cut off rerun if that is safe", [input(), calls("retry"), started("3.0")], execute("3.0")],
  ["that are invalid get an error", [input(), calls("unknown")], result("error", "No such tool.")],
  ["of the caller's are deferred", [input(), calls("caller")], record({ type: "call_deferred", call: "3.0" })],
  ["go on past a deferred one", [input(), calls("caller", "write"), deferred("3.0")], execute("3.1")],
  ["all deferred make the run wait", [input(), calls("caller"), deferred("3.0")], wait(null)],
  ["wait until a sub-agent's deadline", CHILD, wait(NOW + 9)],
  ["stop a sub-agent at its deadline", CHILD, abandon("error", "ran out of time"), { now: NOW + 9 }],
]);

const CHECKPOINT = { kind: "checkpoint", calls: ["3.0"] };

table("a call that changes files", [
  ["needs a checkpoint first", [input(), calls("edit")], CHECKPOINT],
  ["runs once there is one", [input(), calls("edit")], execute("3.0"), { checkpointed: true }],
  ["needs one before a rerun too", [input(), calls("retryEdit"), started("3.0")], CHECKPOINT],
  ["needs none to be reported", [input(), calls("edit"), started("3.0")], { kind: "report_crash" }],
]);

const DENIED = "The user denied this call, so it did not run.";
const guest = input("Yes", { source: { kind: "person", guest: true } });

table("approvals and questions", [
  [
    "a guarded call asks",
    [input(), calls("guarded")],
    { kind: "ask", pending: { kind: "approval", tool: "guarded", args: { at: 0 }, call: "3.0" } },
  ],
  ["the run waits for the answer", APPROVAL, wait(null), { prepared: false }],
  ["an allowed call runs", [...APPROVAL, answered(true)], execute("3.0")],
  ["a denied call does not", [...APPROVAL, answered(false)], result("denied", DENIED)],
  ["a denial gives its reason", [...APPROVAL, answered(false, "No.")], result("denied", `${DENIED} Their reason: No.`)],
  ["the owner's message settles it", [...APPROVAL, input()], { kind: "settle", pending: { id: "p" }, input: 5 }],
  ["a guest's message does not", [...APPROVAL, guest], wait(null)],
  ["a program's message does not", [...APPROVAL, input("Yes", { source: { kind: "program" } })], wait(null)],
  ["an earlier message does not", [input(), calls("guarded"), input(), asked({ call: "3.0" })], wait(null)],
  ["a question asks", [input(), calls("question")], { kind: "ask", pending: { kind: "question", call: "3.0" } }],
  ["its answer is the result", [...QUESTION, answered(true, "Blue.")], result("ok", "Blue.")],
  ["it can be declined", [...QUESTION, answered(false)], result("denied", "The user declined to answer.")],
  [
    "a sub-agent's question holds up no other call",
    [input(), calls("write", "write"), deferred("3.0", { child: "c" }), asked({ call: "9.0", child: "c" })],
    execute("3.1"),
  ],
]);

const transient = failed("transient");
const picture = { blob: "0".repeat(64), name: "a.png", mediaType: "image/png", bytes: 1 };
const long = reply("word ".repeat(2500));
const LONG_TALK = [input(), long, ended(), input(), long, ended(), input(), long, ended(), input()];
const retry = (retryAt: number) => record({ type: "retry_scheduled", cause: "Refused.", retryAt });
const compact = (useModel: boolean) => ({ kind: "compact", useModel });

table("after a failed model call", [
  ["a transient fault waits", [input(), transient], retry(NOW + 500)],
  ["twice as long the second time", [input(), transient, transient], retry(NOW + 1000)],
  ["or as long as the provider asks", [input(), failed("transient", 7000)], retry(NOW + 7000)],
  ["and then tries again", [input(), transient], GENERATE, { now: NOW + 500 }],
  ["another model is tried at once", [input(), transient, { type: "configured", model: "n" }], GENERATE],
  ["retries run out", [input(), ...times(3, transient)], fail("Refused. (3 tries)")],
  ["a wait of over an hour fails", [input(), failed("transient", 3_600_001)], fail("Refused.")],
  ["a bad key fails", [input(), failed("auth")], fail("Refused.")],
  ["a rejection fails", [input(), failed("rejected")], fail("Refused.")],
  [
    "refused media is set aside",
    [input("See", { attachments: [picture] }), failed("media")],
    record({ type: "set_aside", what: "media" }),
  ],
  ["with no media it fails", [input(), failed("media")], fail("Refused.")],
  ["refused reasoning is set aside", [...TURN, input(), failed("reasoning")], record({ what: "reasoning" })],
  [
    "but only once",
    [...TURN, input(), failed("reasoning"), { type: "set_aside", what: "reasoning" }, failed("reasoning")],
    fail("Refused."),
  ],
  ["an overflow compacts", [...LONG_TALK, failed("overflow")], compact(true), { window: 100_000 }],
  ["a fifth overflow fails", [...LONG_TALK, ...times(5, failed("overflow"))], fail("PERDURE_CONTEXT_WINDOW")],
]);

const PATIENT = { modelRetries: Infinity };
const SPARE = { ...PATIENT, fallbackModel: "spare" };
const waited = (retryAt: number, since = NOW): Step => ({
  type: "retry_scheduled",
  cause: "Refused.",
  since,
  retryAt,
  until: since + 900_000,
});
const unreachable: Step = { type: "model_failed", failure: { kind: "transient", message: "No.", unreachable: true } };
const took = (role: "active" | "standby" | "dropped"): Step => ({ type: "fallback", model: "spare", role });
const switches = (role: string) => ({ kind: "record", events: [{ type: "fallback", role }, { type: "notice" }] });
const inChat = input("Hello", { replyTo: { channel: "telegram", chat: "1" } });

table("an outage", [
  ["is waited out with nothing prepared", [input(), transient, waited(NOW + 9)], wait(NOW + 9), { prepared: false }],
  ["holds up no schedule", [scheduled(NOW + 5), input(), transient, waited(NOW + 9)], wait(NOW + 5)],
  ["gets its next try", [input(), transient, waited(NOW + 9)], GENERATE, { now: NOW + 9 }],
  ["can be cancelled", [input(), transient, waited(NOW + 9), CANCEL], { kind: "end", outcome: "cancelled" }],
  ["can be given another model", [input(), transient, waited(NOW + 9), { type: "configured", model: "n" }], GENERATE],
  ["pauses 30 s at most", [input(), ...times(12, transient)], retry(NOW + 30_000), PATIENT],
  ["never retries nonstop", [input(), ...times(7, failed("transient", 0))], retry(NOW + 500), PATIENT],
  ["has a last try at its end", [input(), transient, waited(NOW, NOW - 899_900), transient], retry(NOW + 100)],
  ["and then fails", [input(), transient, waited(NOW, NOW - 900_000), transient], fail("waited 15 min")],
  [
    "lasts as long as the session says, with longer pauses",
    [{ type: "configured", outageMs: 9e8 }, input(), transient, waited(NOW, NOW - 8e7), ...times(20, transient)],
    retry(NOW + 300_000),
    PATIENT,
  ],
  [
    "is told to a chat once it is long",
    [inChat, failed("transient", 20_000)],
    { events: [{}, { message: { text: "Refused. Trying again in 20 s, and for up to 15 min." } }] },
  ],
  ["but only once", [inChat, transient, waited(NOW + 20_000), failed("transient", 30_000)], retry(NOW + 30_000)],
  ["is no address that never answered", [input(), ...times(4, unreachable)], fail("(4 tries)"), PATIENT],
  ["may be one that once did", [...TURN, input(), ...times(4, unreachable)], { kind: "record" }, PATIENT],
]);

table("the fallback model", [
  ["leaves a short fault alone", [input(), transient, transient], retry(NOW + 1000), SPARE],
  ["takes over at the third failure", [input(), ...times(3, transient)], switches("active"), SPARE],
  ["or in place of a long wait", [input(), failed("transient", 60_000)], switches("active"), SPARE],
  ["or of giving up", [input(), transient], switches("active"), { ...SPARE, modelRetries: 0 }],
  ["is called at once", [input(), transient, waited(NOW + 9), took("active")], GENERATE, SPARE],
  ["takes turns if it is down too", [input(), took("active"), ...times(3, transient)], switches("standby"), SPARE],
  ["is dropped if its key is bad", [input(), took("active"), failed("auth")], switches("dropped"), SPARE],
  ["and then stays out", [input(), took("dropped"), ...times(3, transient)], retry(NOW + 2000), SPARE],
  ["does not hide a bad key", [input(), failed("auth")], fail("Refused."), SPARE],
  ["gets no refused request", [input(), failed("refused")], fail("Refused."), SPARE],
]);

const tells = (text: string) => record({ type: "notice", audience: "model", text: expect.stringContaining(text) });
const text = (text: string) => ({ type: "text" as const, text });
const THOUGHT = { type: "reasoning" as const, text: "Hm." };
const CALL = calls("write").parts[0]!;
/** What the log keeps of a reply that ends this way. */
const said = (finish: Finish, ...parts: ReplyPart[]): Step[] =>
  eventsOfOutcome({ kind: "reply", parts, finish, usage: NO_USAGE }, { model: "m", justWoke: false, cancelled: false });
const again = (count: number, log: Step[]) => times(count, log).flat();
const DONE = { kind: "end", outcome: "completed" };
const failing = (outputs: string[], name = (_: number): "write" | "read" => "write"): Step[] =>
  outputs.flatMap((output, at) => [calls(name(at)), finished(`${3 + 2 * at}.0`, { status: "error", output })]);
const LONG = { steps: 99 };

table("how a reply ends", [
  ["text is an answer", [input(), ...said("stop", THOUGHT, text("42"))], DONE],
  ["with an unknown stop reason too", [input(), ...said("other", text("42"))], DONE],
  ["calls run", [input(), ...said("calls", CALL)], execute("3.0")],
  ["an empty one is asked for again", [input(), ...said("stop")], tells("no answer"), PATIENT],
  ["and a blank one", [input(), ...said("other", text(" \n"))], tells("no answer"), PATIENT],
  ["and one that only reasons", [input(), ...said("stop", THOUGHT)], tells("no answer"), PATIENT],
  ["four empty ones fail", [input(), ...again(4, said("stop"))], fail("empty reply. (4 tries)"), PATIENT],
  ["or fewer, if retries are set", [input(), ...again(3, said("stop", THOUGHT))], fail("reasoning but no answer")],
  ["reasoning up to the limit fails", [input(), ...again(4, said("length", THOUGHT))], fail("output limit"), PATIENT],
  ["a refusal fails, and its call does not run", [input(), ...said("filtered", text("No."), CALL)], fail('"No."')],
  ["before it takes a steer", [input(), steer, ...said("filtered")], fail("refused")],
  ["text that was cut off goes on", [input(), steer, ...said("length", text("A"))], GENERATE],
  ["until it is whole", [input(), ...said("length", text("A")), ...said("stop", text("B"))], DONE],
  ["or has been cut five times", [input(), ...again(5, said("length", text("A")))], fail("output limit 5 times")],
  ["whole calls before a cut run", [input(), ...said("length", CALL)], execute("3.0")],
  ["an older log's cut reply ends its run", [input(), { ...reply(), finish: "length" }], DONE],
  ["and so does its empty one", [input(), reply("")], DONE],
  ["a call may fail twice", [input(), ...failing(times(2, "No."))], GENERATE],
  ["the third time the model is told", [input(), ...failing(times(3, "No."))], tells("again and again")],
  ["the fifth time the run fails", [input(), ...failing(times(5, "No."))], fail("call of write 5 times")],
  ["two calls in turn too", [input(), ...failing(times(9, "No."), (at) => (at % 2 ? "read" : "write"))], fail("5 t")],
  ["an error that changes gets longer", [input(), ...failing([..."123456789"])], GENERATE, LONG],
  ["but not for ever", [input(), ...failing([..."0123456789"])], fail("10 times"), LONG],
  ["a new run starts the count again", [input(), ...failing(times(5, "No.")), ended("failed"), input()], GENERATE],
]);

const steps = (count: number, output = "Fine.") =>
  Array.from({ length: count }, (_, at) => [calls("write"), finished(`${3 + 2 * at}.0`, { output })]).flat();
const limit = (limit: string) => ({ kind: "ask", pending: { kind: "question", tool: "continue", args: { limit } } });
const AT_LIMIT = [input(), ...steps(4), asked({ kind: "question", tool: "continue", args: { limit: "steps" } })];

table("limits", [
  ["under the step limit it goes on", [input(), ...steps(3)], GENERATE],
  ["at the step limit it asks", [input(), ...steps(4)], limit("steps")],
  ["a yes goes on", [...AT_LIMIT, answered(true)], GENERATE],
  ["a no ends the run", [...AT_LIMIT, answered(false)], { kind: "end", outcome: "cancelled" }],
  ["under the cost limit it goes on", [input()], GENERATE, { cost: { spent: 1.99, limit: 2 } }],
  ["at the cost limit it asks", [input()], limit("cost"), { cost: { spent: 2, limit: 2 } }],
]);

const ATTEMPT: Step = { type: "compaction_started" };

table("room in the context", [
  ["old results are pruned if that is enough", [input(), ...steps(3, "x".repeat(10_000))], record({ type: "pruned" })],
  ["otherwise it compacts", LONG_TALK, compact(true)],
  ["without the model after two attempts", [...LONG_TALK, ATTEMPT, ATTEMPT], compact(false)],
  ["a request compacts an idle session", [...LONG_TALK, ended(), COMPACT], compact(true), { window: 100_000 }],
  ["without the model when it is refused", [...LONG_TALK, ended(), COMPACT], compact(false), { refusal: "No." }],
  ["a request needs a prepared session", [...TURN, COMPACT], PREPARE, { prepared: false }],
  ["a request is served while a run waits", [...APPROVAL, COMPACT], PREPARE, { prepared: false }],
  ["a request waits for open calls", [input(), calls("write"), COMPACT], execute("3.0")],
  ["a request with nothing to summarise is skipped", [COMPACT], record({ type: "compaction_skipped" })],
]);

test.each<[string, Step[], object[]]>([
  ["nothing in an idle session", TURN, []],
  ["a compaction", [...TURN, COMPACT], [record({ type: "compaction_skipped" })]],
  [
    "a run, with its open calls",
    [input(), calls("write", "write"), started("3.0")],
    [abandon("interrupted", "had a result"), { kind: "abandon", call: { id: "3.1" } }, fail("Oops")],
  ],
])("a step that throws gives up %s", (_, log, expected) => {
  expect(decideAfterError(stateOf(log).header, "Oops")).toMatchObject(expected);
});

test("a pending id is the same after a restart, and differs between calls", () => {
  const idIn = (log: Step[]) => {
    const step = decide(stateOf(log), runtimeStateOf(stateOf(log)));
    return step.kind === "ask" ? step.pending.id : expect.fail(step.kind);
  };
  const log = [input(), calls("guarded", "guarded")];
  expect(idIn([...log, RECOVERED])).toBe(idIn(log));
  expect(idIn([...log, finished("3.0")])).not.toBe(idIn(log));
});

const suspendedOn = (wait: { event?: string; deadline?: number }, call = "3.0"): Step[] => [
  started(call),
  { type: "wait_started", call, wait: { name: "w", ...wait } },
  { type: "call_suspended", call, waits: ["w"] },
];
const EVENT = asked({ kind: "event", call: "3.0" });
const WOKEN: Step = { type: "call_resumed", call: "3.0" };
const READS = [input(), calls("read", "read")];

table("a suspended call", [
  ["holds up later calls", [...READS, ...suspendedOn({ deadline: NOW + 1 })], wait(NOW + 1)],
  ["is resumed at its deadline", [...READS, ...suspendedOn({ deadline: NOW })], { kind: "resume", call: "3.0" }],
  ["is not settled by a message", [...READS, ...suspendedOn({ event: "e" }), EVENT, input("News?")], wait(null)],
  ["runs again once resumed", [...READS, ...suspendedOn({ event: "e" }), WOKEN], execute("3.0")],
  ["lets a call that began beside it go on", [...READS, started("3.1"), ...suspendedOn({}), EVENT], execute("3.1")],
  ["is abandoned by a cancel", [...READS, ...suspendedOn({}), CANCEL], abandon("interrupted", "had a result")],
]);
