import { join } from "node:path";
import { expect } from "vitest";
import type { Sessions } from "../../src/api/sessions.js";
import { foldAll } from "../../src/session/fold/fold.js";
import type { EntryType } from "../../src/session/format/events.js";
import type { Delivery, Pending } from "../../src/session/format/state.js";
import type { MortalHost } from "../support/mortal-host.js";
import type { Processes, Request } from "./process.js";
import { isOperation, linesOf, type Operation, TIMEOUT_MS, type World } from "./world.js";

export const SESSION = "session-00000000-0000-4000-8000-000000000000";
const HOUR = 3_600_000;

/** The messages that people wrote, as the session shows them. */
export async function shownIn(sessions: Sessions, session: string) {
  const { messages } = await sessions.messages(session, { limit: 1000 });
  return messages.filter(({ role, text }) => role === "user" && !text.startsWith("tick"));
}

/** Works the session through its API until the cards run out, and remembers what that should have done. */
export function createPerson(world: World, processes: Processes) {
  const { retry } = processes;
  const expected = {
    /** For each session, its messages and their entries. */
    acknowledged: new Map([[SESSION, new Map<string, number>()]]),
    /** The messages on the session's current branch. */
    shown: [] as string[],
    cancelledRuns: new Set<number>(),
    /** The commands whose lines a rewind took out of the files. */
    undone: new Set<string>(),
    /** The commands of `exec` that gave a result. */
    executed: [] as string[],
    schedules: [] as { id: string; repeats: boolean; nextAt: number; firings: number }[],
  };
  const marks: (Awaited<ReturnType<typeof look>> & { shown: string[]; forgotten: string[] })[] = [];
  const counts = { said: 0, settled: 0, staffed: 0, operations: 0 };

  function message(delivery: Delivery, session = SESSION): Request {
    const text = `${delivery} ${counts.said++}.`;
    if (session === SESSION) expected.shown.push(text);
    return async (sessions) => {
      const { seq } = await sessions.send(session, { text, key: text, delivery });
      expected.acknowledged.get(session)!.set(text, seq);
    };
  }

  const headerOf = async ({ store }: MortalHost) => (await store.get(SESSION))!.header;

  async function cancel() {
    const { id, stopping } = (await headerOf(processes.life)).run!;
    // A sub-agent can play this card before it hears that its parent was interrupted, and such a cancel stores nothing.
    if (!stopping) expected.cancelledRuns.add(id);
    await processes.post(async (sessions, life) => {
      if ((await headerOf(life)).run?.id !== id) return;
      await sessions.cancel(SESSION);
      expect((await headerOf(life)).run?.id).not.toBe(id);
    });
  }

  async function look(sessions: Sessions, { store }: MortalHost, session = SESSION) {
    const { header, context } = foldAll(await store.read(session));
    if (!world.usesFiles) return { header, items: context.items, lines: [], last: undefined };
    const lines = linesOf(join((await sessions.get(session)).workspace, "effects.txt"));
    return { header, items: context.items, lines, last: (await sessions.state(session)).env.LAST };
  }

  /** Waits for the session, and for the sub-agents that it stopped, which nothing else wakes after a crash. */
  async function rest(sessions: Sessions, { store }: MortalHost, session = SESSION) {
    await sessions.wait(session);
    for (;;) {
      // One that stops may stop its own in turn.
      const { sessions: all } = await store.list({ scope: "all", limit: 1000 });
      const stopping = all.find(({ header }) => header.spawn && header.run?.stopping);
      if (!stopping) return (await store.get(session))!.header;
      await sessions.wait(stopping.header.id);
    }
  }

  /** For an operation with no key: after a crash, it is made again only if its entry is missing. */
  async function once(type: EntryType, request: Request) {
    const { head, run } = await retry((_, life) => headerOf(life));
    // A run that waits for a person gives way.
    if (run) expected.cancelledRuns.add(run.id);
    const stored = ({ store }: MortalHost) => store.read(SESSION, { after: head, types: [type] });
    await retry(async (sessions, life) => {
      await rest(sessions, life);
      if ((await stored(life)).length === 0) await request(sessions, life);
      expect(await stored(life)).toHaveLength(1);
    });
  }

  const operations: Record<Operation, () => Promise<void>> = {
    async clear() {
      const before = await retry(look);
      await once("cleared", (sessions) => sessions.clear(SESSION));
      world.forgotten.push(...expected.shown);
      expect(await retry(look)).toMatchObject({ items: [], lines: before.lines, last: before.last });
    },

    async rewind() {
      const mark = marks[Math.floor((marks.length - 1) * 0.6)]!;
      const before = await retry(look);
      const scope = world.usesFiles && counts.operations % 3 === 0 ? "conversation" : "all";
      await once("rewound", (sessions) => sessions.rewind(SESSION, { to: mark.header.head, scope }));
      const all = [...expected.acknowledged.get(SESSION)!.keys()];
      world.forgotten = [...mark.forgotten, ...all.filter((text) => !mark.shown.includes(text))];
      expected.shown = [...mark.shown];
      const after = await retry(look);
      const { lines, last } = scope === "all" ? mark : before;
      expect(after).toMatchObject({ lines, last });
      expect(after.items.filter(({ seq }) => seq <= before.header.head)).toEqual(mark.items);
      expected.undone = new Set(world.commandsRun().filter((id) => !lines.includes(id)));
    },

    async fork() {
      const before = await retry(look);
      const name = `branch-${counts.operations}`;
      const { id } = await retry(async (sessions, { store }) => {
        const { sessions: all } = await store.list({ scope: "all", limit: 1000 });
        return all.find(({ header }) => header.name === name)?.header ?? sessions.fork(SESSION, { name });
      });
      await retry(async (sessions, life) => {
        expect((await shownIn(sessions, id)).map(({ text }) => text).sort()).toEqual(expected.shown.toSorted());
        const header = { run: null, pending: [], schedules: [] };
        expect(await look(sessions, life, id)).toMatchObject({ header, items: before.items, last: before.last });
        // A fork's directory is filled at first use, so its files are read through the API.
        if (before.lines.length > 0)
          expect(await sessions.file(id, "effects.txt")).toMatchObject({ text: `${before.lines.join("\n")}\n` });
      });
      expected.acknowledged.set(id, new Map());
      await world.withCards([world.usesFiles ? "shell" : "unsafe"], async () => {
        await retry(message("queue", id));
        await settleAll(id);
      });
      const after = await retry(look);
      expect(after).toMatchObject({ items: before.items, lines: before.lines, last: before.last });
      expect(after.header.pending).toEqual(before.header.pending);
    },

    async schedule() {
      const repeats = expected.schedules.length % 2 === 0;
      const prompt = `tick ${expected.schedules.length}`;
      await once("scheduled", (sessions) => sessions.schedule(SESSION, { prompt, [repeats ? "every" : "at"]: "1h" }));
      const { schedules } = await retry((_, life) => headerOf(life));
      const { id, nextAt } = schedules.find((each) => each.prompt === prompt)!;
      expected.schedules.push({ id, repeats, nextAt, firings: 0 });
      // Three firings are missed, which count as one.
      world.skipped += 3.25 * HOUR;
      for (const each of expected.schedules) {
        each.firings = each.repeats ? each.firings + 1 : 1;
        while (each.nextAt <= world.now()) each.nextAt += HOUR;
      }
      await retry(message("queue"));
    },

    async exec() {
      const { id, command } = world.newCommand();
      let sent = false;
      await retry(async (sessions, life) => {
        // Nobody repeats a command whose outcome is unknown.
        if (sent || life.dead) return;
        sent = true;
        expect(await sessions.exec(SESSION, { command })).toMatchObject({ exitCode: 0 });
        expected.executed.push(id);
      });
    },
  };

  /** The owner tries first, and is refused. The operator allows every other call. */
  async function settleAsOperator(session: string, { id, args }: Pending) {
    const refusal = await retry((sessions) => sessions.settle(session, id, { allow: true }).catch(({ code }) => code));
    expect(refusal).toBe("forbidden");
    expect(await retry((_, { host }) => host.admin().approvals())).toContainEqual(expect.objectContaining({ id }));
    const allow = counts.staffed++ % 2 === 0;
    if (allow) world.allowed.add(args.id);
    await retry((_, { host }) => host.admin().settleApproval(session, id, { allow }));
  }

  /** Answers what the session asks, until it is idle or `instead` says so. */
  async function settleAll(session: string, instead = () => false) {
    for (;;) {
      const header = await retry((sessions, life) => rest(sessions, life, session));
      const [pending] = header.pending;
      if (!pending || (header.inbox.length === 0 && instead())) return header;
      if (pending.kind === "event") {
        const event = String(pending.args.event);
        if (event === "never") world.skipped += TIMEOUT_MS;
        else await retry((_, life) => life.host.admin().emit(event, event));
        continue;
      }
      if (pending.by === "operator") {
        await settleAsOperator(session, pending);
        continue;
      }
      const allow = pending.tool === "shell" || ++counts.settled % 3 > 0;
      const settlement = pending.kind === "question" ? { answer: "That one." } : { allow };
      await retry((sessions) => sessions.settle(session, pending.id, settlement));
    }
  }

  async function work() {
    await retry(async (sessions, { store }) => {
      if (!(await store.get(SESSION)))
        await sessions.create({ id: SESSION, ...(world.agents.length === 0 && { instructions: "Work." }) });
    });
    const mayCutIn = () => ["rewind", "clear", "fork"].includes(world.deck[0] ?? "");
    for (;;) {
      const { run } = await settleAll(SESSION, mayCutIn);
      const [card] = world.deck;
      if (!card) return;
      if (!run) marks.push({ ...(await retry(look)), shown: [...expected.shown], forgotten: [...world.forgotten] });
      if (isOperation(card)) {
        world.deck.shift();
        counts.operations++;
        await operations[card]();
      } else await retry(message("queue"));
    }
  }

  const say = (...deliveries: Delivery[]) => processes.post(...deliveries.map((each) => message(each)));
  return { work, say, cancel, expected };
}

export type Person = ReturnType<typeof createPerson>;
