// What a worker process can do with one contender and one directory.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Conversation, Open, Opened } from "./contender.js";
import { bytesIn, median, timed } from "./measure.js";
import type { Workload } from "./workload.js";

export interface Task {
  open: Open;
  script: Workload;
  directory: string;
  /** How many of the job's unit. */
  count: number;
  /** Turns taken first, in a directory of their own, so that compiled code is measured. */
  warmUp: number;
  /** Runs the part that a CPU profile should cover. */
  profiled<T>(work: () => Promise<T>): Promise<T>;
}

const AT_ONCE = 100;
const TURNS_EACH = 10;
/** A history up to this long is made by real turns. */
const ALWAYS_TAKEN = 1000;
/** Repeats of a slow operation end early, after this long. */
const ENOUGH_MS = 2000;

async function using<T>(task: Task, work: (opened: Opened) => Promise<T>, timers = false): Promise<T> {
  const opened = await task.open(task.directory, task.script, { timers });
  try {
    return await work(opened);
  } finally {
    await opened.close();
  }
}

async function take(conversation: Conversation, turns: number): Promise<void> {
  for (let turn = 0; turn < turns; turn++) await conversation.turn();
}

async function warm(task: Task): Promise<void> {
  const directory = `${task.directory}-warm`;
  mkdirSync(directory);
  await using({ ...task, directory }, async (opened) => take(await opened.main(), task.warmUp));
}

async function inBatches(count: number, work: () => Promise<unknown>): Promise<void> {
  for (let done = 0; done < count; done += AT_ONCE) {
    await Promise.all(Array.from({ length: Math.min(AT_ONCE, count - done) }, work));
  }
}

async function repeated(count: number, work: () => Promise<unknown>): Promise<number[]> {
  const times: number[] = [];
  const end = performance.now() + ENOUGH_MS;
  while (times.length < count && performance.now() < end) times.push(await timed(work));
  return times;
}

function lacking(what: string): never {
  throw new Error(`This contender has no ${what}.`);
}

async function turns(
  task: Task,
  timers: boolean,
): Promise<Record<"ms" | "settledMs" | "contextKb" | "rssMib", number>> {
  const { script, count, warmUp } = task;
  await warm(task);
  const measure = async (opened: Opened): ReturnType<typeof turns> => {
    const main = await opened.main();
    await main.turn();
    const before = script.counts.characters;
    const ms = await task.profiled(() => timed(() => take(main, count)));
    const rssMib = process.memoryUsage.rss() / 2 ** 20;
    const later = await timed(async () => opened.catchUp?.());
    script.verify(warmUp + 1 + count);
    const contextKb = (script.counts.characters - before) / (2 * count) / 1000;
    return { ms: ms / count, settledMs: (ms + later) / count, contextKb, rssMib };
  };
  return using(task, measure, timers);
}

export const JOBS = {
  history: (task: Task) =>
    using(task, async (opened) => {
      if (task.count > ALWAYS_TAKEN && opened.writeHistory) opened.writeHistory(task.count);
      else await take(await opened.main(), task.count);
      await opened.catchUp?.();
      task.script.verify(task.count);
      return {};
    }),

  sessions: (task: Task) =>
    using(task, async (opened) => {
      await inBatches(task.count, async () => (await opened.another()).turn());
      await opened.catchUp?.();
      task.script.verify(task.count);
      return {};
    }),

  sleepers: (task: Task) =>
    using(task, async (opened) => {
      await inBatches(task.count, () => opened.addSleeper?.() ?? lacking("timers"));
      await opened.catchUp?.();
      return {};
    }),

  waiters: (task: Task) =>
    using(task, async (opened) => {
      await inBatches(task.count, () => opened.addWaiter?.() ?? lacking("waiting tools"));
      await opened.catchUp?.();
      return {};
    }),

  turns: (task: Task) => turns(task, false),

  /** Two runtimes take turns about, so that whatever else the machine does slows both alike. */
  async hooks({ open, directory, script, count, warmUp }: Task) {
    const plain = await open(join(directory, "plain"), script, { timers: false });
    const hooked = await open(join(directory, "hooked"), script, { timers: false, hooks: true });
    const sides = [await plain.main(), await hooked.main()].map((main) => ({ main, ms: [] as number[] }));
    for (let turn = 0; turn < warmUp + count; turn++)
      for (const { main, ms } of turn % 2 ? sides.toReversed() : sides) ms.push(await timed(main.turn));
    await Promise.all([plain.close(), hooked.close()]);
    const [without = 0, withHooks = 0] = sides.map(({ ms }) => median(ms.slice(warmUp)));
    return { times: withHooks / without };
  },

  /** No runtime is without the link, so it is timed alone, around a turn's effects that do nothing. */
  async tracing({ open, directory, script, count, warmUp }: Task) {
    const opened = await open(directory, script, { timers: false });
    const main = await opened.main();
    const ms: number[] = [];
    for (let turn = 0; turn < warmUp + count; turn++) ms.push(await timed(main.turn));
    await opened.close();
    const { createTracing } = await import(
      new URL("runtime/telemetry/tracing.js", import.meta.resolve("perdure")).href
    );
    const { link, close } = createTracing({});
    const nothing = async (): Promise<void> => {};
    const linkMs = await timed(async () => {
      for (let turn = 0; turn < count; turn++) {
        for (const effect of [link.model, link.tool, link.model]) await effect({}, nothing);
        await close("main");
      }
    });
    return { times: 1 + linkMs / count / median(ms.slice(warmUp)) };
  },

  turnsWithTimers: (task: Task) => turns(task, true),

  wake: (task: Task) =>
    task.profiled(() => {
      const began = performance.now();
      return using(task, async (opened) => {
        await (await opened.main()).turn();
        task.script.verify(1);
        return { ms: (task.script.firstRequestAt ?? Number.NaN) - began };
      });
    }),

  async fork(task: Task) {
    await warm(task);
    const before = bytesIn(task.directory);
    const times = await using(task, async (opened) => {
      const fork = await (await opened.main()).forker();
      const all = await task.profiled(() => repeated(task.count, fork));
      await opened.catchUp?.();
      return all;
    });
    return { ms: median(times), kb: (bytesIn(task.directory) - before) / times.length / 1000 };
  },

  /** Other sessions first take as many turns, since a runtime under load runs code that a single session does not. */
  concurrent: (task: Task) =>
    using(task, async (opened) => {
      async function crowd(): Promise<() => Promise<unknown>> {
        const all = await Promise.all(Array.from({ length: task.count }, () => opened.another()));
        const takeAll = (each: number): Promise<unknown> => Promise.all(all.map((one) => take(one, each)));
        await takeAll(1);
        return () => takeAll(TURNS_EACH);
      }
      await (await crowd())();
      const measured = await crowd();
      const ms = await task.profiled(() => timed(measured));
      task.script.verify(2 * task.count * (1 + TURNS_EACH));
      return { perSecond: (task.count * TURNS_EACH * 1000) / ms };
    }),

  list: (task: Task) =>
    using(task, async (opened) => {
      const page = async (): Promise<void> => {
        if ((await (opened.firstPage?.() ?? lacking("list"))) === 0) throw new Error("The list is empty.");
      };
      return { ms: median(await task.profiled(() => repeated(task.count, page))) };
    }),
};

export type Job = keyof typeof JOBS;
export type Figures<Name extends Job> = Awaited<ReturnType<(typeof JOBS)[Name]>>;
