import { join } from "node:path";
import { expect } from "vitest";
import { applyEntry } from "../../src/api/transcript.js";
import type { Call } from "../../src/api/views.js";
import { foldAll } from "../../src/session/fold/fold.js";
import { AWAITS_OPERATOR } from "../../src/session/fold/projection.js";
import { WAITER } from "../../src/session/fold/waits.js";
import { type Entry, isBase } from "../../src/session/format/events.js";
import type { Header } from "../../src/session/format/state.js";
import type { MortalHost } from "../support/mortal-host.js";
import { REPLACED } from "./hooks.js";
import { type Person, SESSION, shownIn } from "./person.js";
import { linesOf, type World } from "./world.js";

type Expected = Person["expected"];
type MadeCall = Call & { stopped: boolean; stoppedAfterCrash: boolean };

const plain = (value: unknown) => JSON.parse(JSON.stringify(value));
const commandId = (command: unknown) => /^echo (e\d+)/.exec(String(command))?.[1];
const isStop = (entry: Entry) =>
  entry.type === "cancel_requested" || (entry.type === "input" && entry.delivery === "interrupt");

/** Each run's entries, from the one that began it to its ending. */
function runsIn(entries: Entry[]) {
  const runs: Entry[][] = [];
  let open: Entry[] | undefined;
  for (const entry of entries) {
    if (!open && (entry.type === "delivered" || (entry.type === "input" && !entry.queued))) {
      open = [];
      runs.push(open);
    }
    open?.push(entry);
    if (entry.type === "run_ended") open = undefined;
  }
  return runs;
}

/** A crash cut off the call's last start, and its run was told to stop before the call had a result. */
function isStoppedAfterCrash(run: Entry[], id: string) {
  const at = (type: string) =>
    run.findLastIndex((entry) => entry.type === type && "call" in entry && entry.call === id);
  const [start, end] = [at("call_started"), at("call_finished")];
  const between = start < 0 ? [] : run.slice(start, end);
  return between.some(({ type }) => type === "recovered") && between.some(isStop);
}

/** Every call that was made, on abandoned branches too. */
function callsIn(entries: Entry[]): MadeCall[] {
  return runsIn(entries).flatMap((run) =>
    run.reduce(applyEntry, []).flatMap(({ calls = [] }) =>
      calls.map((call) => ({
        ...call,
        stopped: run.some(isStop),
        stoppedAfterCrash: isStoppedAfterCrash(run, call.id),
      })),
    ),
  );
}

/** Each acknowledged message is stored once, and exactly one finished run took each input, queued ones in order. */
function checkInputs(entries: Entry[], acknowledged: Map<string, number>) {
  const inputs = entries.filter((entry) => entry.type === "input");
  const written = inputs.filter(({ source }) => source.kind === "person");
  expect(written.map(({ text, seq }) => [text, seq]).sort()).toEqual([...acknowledged].sort());
  const taken = entries.flatMap((entry) => (entry.type === "run_ended" ? entry.inputs : []));
  expect(taken.toSorted()).toEqual(inputs.map(({ seq }) => seq).sort());
  const queued = inputs.filter(({ delivery }) => delivery === "queue").map(({ seq }) => seq);
  expect(taken.filter((seq) => queued.includes(seq))).toEqual(queued);
}

/** A run that is told to stop starts nothing more, an interrupt runs next, and every other run completes. */
function checkRuns(entries: Entry[]) {
  const runs = runsIn(entries);
  for (const [at, run] of runs.entries()) {
    const stop = run.slice(1).find(isStop);
    expect(run.at(-1)).toMatchObject({ type: "run_ended", outcome: stop ? "cancelled" : "completed" });
    if (!stop) continue;
    const later = run.filter(({ seq }) => seq > stop.seq).map(({ type }) => type);
    expect(later).not.toContain("call_started");
    // The reply that was under way is kept, whole or in part.
    expect(later.filter((type) => type === "reply").length).toBeLessThanOrEqual(1);
    if (stop.type === "input") expect(runs[at + 1]?.[0]).toMatchObject({ type: "delivered", input: stop.seq });
  }
}

/** What a durable tool gives, whatever crashes. */
const DURABLE: Record<string, (id: unknown) => unknown[]> = {
  steps: () => ['["once",2]', '["outcome_unknown",2]'],
  wait: (id) => [`["keyed","${id}",null]`],
  early: (id) => [id],
};

/** A step that reports happens at most once, and any other under one key of its own. */
function checkSteps({ steps }: World, calls: MadeCall[]) {
  for (const { name, args, status, output, stopped } of calls.filter((call) => call.name in DURABLE)) {
    const ran = steps.filter(({ id }) => id === args.id).map((step) => step.name);
    expect(ran.filter((step) => step === "once").length).toBeLessThanOrEqual(1);
    if (stopped && status === "interrupted") continue;
    expect(DURABLE[name]!(args.id)).toContain(output);
    expect(ran).toEqual(
      expect.arrayContaining(name === "steps" ? ["keyed 1", "keyed 2"] : name === "wait" ? ["keyed"] : []),
    );
  }
  const distinct = (of: (step: (typeof steps)[number]) => string) => new Set(steps.map(of)).size;
  const made = distinct(({ id, name }) => `${id} ${name}`);
  expect([distinct(({ key }) => key), distinct(({ id, name, key }) => `${id} ${name} ${key}`)]).toEqual([made, made]);
}

function checkEffects({ effects }: World, calls: MadeCall[]) {
  expect(calls.filter(({ status }) => status === "pending")).toEqual([]);
  expect(effects.filter(({ stored, stopping }) => !stored || stopping)).toEqual([]);
  expect(effects.filter(({ id }) => !calls.some(({ args }) => args.id === id))).toEqual([]);
  for (const { name, args, status, output, stopped, stoppedAfterCrash } of calls.filter(
    (call) => call.args.id && !(call.name in DURABLE),
  )) {
    const runs = effects.filter(({ id }) => id === args.id);
    const about = `${name} ${args.id}: ${status}, ${output.slice(0, 80)}`;
    if (output.includes("before this call began")) expect([stopped, runs], about).toEqual([true, []]);
    else if (name === "safe" || name === "look") {
      if (stoppedAfterCrash) {
        // A run that is told to stop starts nothing more, so this call must be reported and not repeated.
        expect([status, output], about).toEqual(["interrupted", expect.stringContaining("outcome is unknown")]);
        continue;
      }
      expect(status, about).toBe("ok");
      expect(new Set(runs.map(({ idempotencyKey }) => idempotencyKey)).size, about).toBe(1);
    } else {
      const allowed = { ok: [1], interrupted: [0, 1], denied: [0], error: [], pending: [] }[status];
      expect(allowed, about).toContain(runs.length);
      if (status === "interrupted" && !stopped) expect(output).toContain("outcome is unknown");
    }
  }
  expect(new Set(effects.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(
    new Set(effects.map(({ id }) => id)).size,
  );
}

/** No call gets past a hook or the operator, and each gets the hook's result. */
function checkHooks({ effects, allowed }: World, calls: MadeCall[]) {
  const barred = effects.filter(({ tool, id }) => tool === "refused" || (tool === "staffed" && !allowed.has(id)));
  expect(barred).toEqual([]);
  for (const { name, args, status, output } of calls.filter((call) => call.status !== "interrupted")) {
    if (name === "refused") expect(status).toBe("denied");
    if (name === "staffed") expect(status).toBe(allowed.has(args.id) ? "ok" : "denied");
    if (name === "secret") expect(output).toBe(REPLACED);
  }
}

/** The stored header, a fold from the first entry and a fold from the last compaction all agree. */
function checkLog(header: Header, entries: Entry[]) {
  const whole = plain(foldAll(entries));
  expect(whole.header).toEqual(plain(header));
  expect(plain(foldAll(entries.slice(Math.max(0, entries.findLastIndex(isBase)))))).toEqual(whole);
  const results = entries.flatMap((entry) => (entry.type === "call_finished" ? [entry.call] : []));
  expect(results).toEqual([...new Set(results)]);
  // A step whose value is stored never starts again.
  for (const done of entries.filter((entry) => entry.type === "step_finished"))
    expect(entries.slice(done.seq)).not.toContainEqual(expect.objectContaining({ call: done.call, name: done.name }));
  expect(plain(header)).toMatchObject({ run: null, inbox: [], pending: [] });
  expect(header.exec).toBeUndefined();
}

/** A schedule fires once for each stretch of time that passed, keeps its phase, and outlives clears and rewinds. */
function checkSchedules(header: Header, entries: Entry[], { schedules }: Expected) {
  const fired = entries.flatMap((entry) =>
    entry.type === "input" && entry.source.kind === "schedule" ? entry.source.name : [],
  );
  expect(fired.sort()).toEqual(schedules.flatMap(({ id, firings }) => Array(firings).fill(id)).sort());
  expect(header.schedules.map(({ id, nextAt }) => [id, nextAt]).sort()).toEqual(
    schedules.flatMap(({ id, nextAt, repeats }) => (repeats ? [[id, nextAt]] : [])).sort(),
  );
}

/** A command's result and its checkpoint are one commit, and a command that was cut off is accounted for. */
async function checkCommands({ host }: MortalHost, world: World, entries: Entry[], expected: Expected) {
  const sessions = host.sessions("admin");
  const { workspace, head } = await sessions.get(SESSION);
  const ran = world.commandsRun();
  expect(ran).toEqual([...new Set(ran)]);
  expect((await sessions.diff(SESSION, { to: head })).files).toEqual([]);

  const ofExec = entries.flatMap((entry) => {
    if (entry.type !== "exec_finished") return [];
    return { ...entry, id: commandId(entry.command), status: entry.exitCode === null ? "interrupted" : "ok" };
  });
  const ofShell = callsIn(entries).map((call) => ({ ...call, id: commandId(call.args.command) }));
  const commands = [...ofExec, ...ofShell].filter(({ id }) => id);
  const begun = entries.flatMap((entry) => (entry.type === "exec_started" ? (commandId(entry.command) ?? []) : []));
  expect(ofExec.flatMap(({ id }) => id ?? [])).toEqual(begun);
  expect(ofExec.flatMap(({ id, status }) => (status === "ok" ? id : []))).toEqual(
    expect.arrayContaining(expected.executed),
  );
  expect(linesOf(join(workspace, "effects.txt"))).toEqual(
    ran.filter((id) => !expected.undone.has(id) && commands.some((command) => command.id === id)),
  );
  for (const { id, status, seq, output } of commands) {
    if (status === "interrupted") expect(output.includes("effects.txt"), output).toBe(ran.includes(id!));
    if (status !== "ok") continue;
    const fork = await sessions.fork(SESSION, { at: seq });
    expect(await sessions.file(fork.id, "effects.txt")).toMatchObject({ text: expect.stringMatching(`${id}\n$`) });
    expect((await sessions.state(fork.id)).env.LAST).toBe(id);
  }
}

/** What holds for the session that the person works in. */
async function checkSession(life: MortalHost, world: World, header: Header, expected: Expected) {
  const entries = await life.store.read(SESSION);
  const acknowledged = expected.acknowledged.get(SESSION)!;
  const shown = await shownIn(life.host.sessions("admin"), SESSION);
  expect(shown.map(({ text, input }) => [text, input]).sort()).toEqual(
    expected.shown.map((text) => [text, acknowledged.get(text)]).sort(),
  );
  const cancelled = runsIn(entries).filter((run) => run.some(({ type }) => type === "cancel_requested"));
  expect(cancelled.map(([first]) => first!.seq)).toEqual([...expected.cancelledRuns]);
  checkSchedules(header, entries, expected);
  if (world.usesFiles) await checkCommands(life, world, entries, expected);
}

export async function checkPromises(life: MortalHost, world: World, expected: Expected) {
  expect([...world.model.violations, ...world.faults]).toEqual([]);
  const headers = (await life.store.list({ scope: "all", limit: 1000 })).sessions.map(({ header }) => header);
  const calls: MadeCall[] = [];
  const concluded: string[] = [];
  for (const header of headers) {
    const entries = await life.store.read(header.id);
    const own = entries.slice(header.parent?.at ?? 0);
    checkLog(header, entries);
    expect(JSON.stringify(entries)).not.toContain("secret did");
    checkInputs(own, expected.acknowledged.get(header.id) ?? new Map());
    checkRuns(own);
    calls.push(...callsIn(own));
    if (header.id === SESSION) await checkSession(life, world, header, expected);
    if (header.spawn && header.last?.outcome === "completed") concluded.push(header.id);
  }
  checkEffects(world, calls);
  checkSteps(world, calls);
  checkHooks(world, calls);
  for (const kind of [WAITER, AWAITS_OPERATOR] as const) expect(await life.store.records.list(kind)).toEqual([]);
  const tasks = calls.filter(({ name }) => name === "task");
  expect(tasks.flatMap(({ status, child }) => (status === "ok" ? child : [])).sort()).toEqual(concluded.sort());
  expect(tasks.filter(({ status, stopped }) => status !== "ok" && !stopped)).toEqual([]);
  expect(headers.flatMap(({ id, spawn }) => (spawn ? [] : id)).sort()).toEqual(
    [...expected.acknowledged.keys()].sort(),
  );
}
