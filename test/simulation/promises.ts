import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Call } from "../../src/api/views.js";
import { foldAll } from "../../src/session/fold/fold.js";
import { isBase } from "../../src/session/format/events.js";
import type { Header } from "../../src/session/format/state.js";
import type { MortalHost } from "../support/mortal-host.js";
import type { World } from "./world.js";

const plain = (value: unknown) => JSON.parse(JSON.stringify(value));

/** Each acknowledged message is in the conversation once, and exactly one finished run took it. */
async function checkInputs({ host, store }: MortalHost, session: string, acknowledged: Map<string, number>) {
  const { messages } = await host.sessions("admin").messages(session, { limit: 1000 });
  const said = messages.filter(({ role }) => role === "user");
  expect(said.map(({ text, input }) => [text, input]).sort()).toEqual([...acknowledged].sort());
  const queued = said.filter(({ text }) => text.startsWith("queue")).map(({ input }) => input!);
  expect(queued).toEqual(queued.toSorted((a, b) => a - b));
  const endings = (await store.read(session)).filter((entry) => entry.type === "run_ended");
  expect(endings.flatMap(({ inputs }) => inputs).sort()).toEqual([...acknowledged.values()].sort());
  expect(endings.filter(({ outcome }) => outcome !== "completed")).toEqual([]);
}

function checkEffects({ effects }: World, calls: Call[]) {
  expect(calls.filter(({ status }) => status === "pending")).toEqual([]);
  expect(effects.filter(({ stored }) => !stored)).toEqual([]);
  expect(effects.filter(({ id }) => !calls.some(({ args }) => args.id === id))).toEqual([]);
  for (const { name, args, status, output } of calls.filter((call) => call.args.id)) {
    const runs = effects.filter(({ id }) => id === args.id);
    const about = `${name} ${args.id}: ${status}, ${output.slice(0, 80)}`;
    if (name === "safe" || name === "look") {
      expect(status, about).toBe("ok");
      expect(new Set(runs.map(({ idempotencyKey }) => idempotencyKey)).size, about).toBe(1);
    } else {
      const allowed = { ok: [1], interrupted: [0, 1], denied: [0], error: [], pending: [] }[status];
      expect(allowed, about).toContain(runs.length);
      if (status === "interrupted") expect(output).toContain("outcome is unknown");
    }
  }
  expect(new Set(effects.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(
    new Set(effects.map(({ id }) => id)).size,
  );
}

/** The stored header, a fold from the first entry and a fold from the last compaction all agree. */
async function checkLog({ store }: MortalHost, header: Header) {
  const entries = await store.read(header.id);
  const whole = plain(foldAll(entries));
  expect(whole.header).toEqual(plain(header));
  expect(plain(foldAll(entries.slice(Math.max(0, entries.findLastIndex(isBase)))))).toEqual(whole);
  const results = entries.flatMap((entry) => (entry.type === "call_finished" ? [entry.call] : []));
  expect(results).toEqual([...new Set(results)]);
  expect(header).toMatchObject({ run: null, inbox: [], pending: [] });
}

/** A command's result and its checkpoint are one commit, and a command that was cut off is accounted for. */
async function checkCheckpoints({ host }: MortalHost, session: string, calls: Call[]) {
  const sessions = host.sessions("admin");
  const { workspace, head } = await sessions.get(session);
  const file = join(workspace, "effects.txt");
  const lines = existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : [];
  expect(lines).toEqual([...new Set(lines)]);
  expect((await sessions.diff(session, { to: head })).files).toEqual([]);
  for (const { args, status, seq, output } of calls.filter(({ name }) => name === "shell")) {
    const id = /e\d+/.exec(String(args.command))![0];
    if (status === "interrupted") expect(output.includes("effects.txt"), output).toBe(lines.includes(id));
    if (status !== "ok") continue;
    const fork = await sessions.fork(session, { at: seq });
    expect(await sessions.file(fork.id, "effects.txt")).toMatchObject({ text: expect.stringMatching(`${id}\n$`) });
    expect((await sessions.state(fork.id)).env.LAST).toBe(id);
  }
}

export async function checkPromises(
  life: MortalHost,
  world: World,
  session: string,
  acknowledged: Map<string, number>,
) {
  expect(world.model.violations).toEqual([]);
  await checkInputs(life, session, acknowledged);
  const headers = (await life.store.list({ scope: "all", limit: 1000 })).sessions.map(({ header }) => header);
  const calls: Call[] = [];
  for (const header of headers) {
    await checkLog(life, header);
    const { messages } = await life.host.sessions("admin").messages(header.id, { limit: 1000 });
    const own = messages.flatMap((message) => message.calls ?? []);
    if (world.usesFiles && header.id === session) await checkCheckpoints(life, session, own);
    calls.push(...own);
  }
  checkEffects(world, calls);
  const concluded = calls.filter(({ name, status }) => name === "task" && status === "ok");
  expect(concluded.map(({ child }) => child).sort()).toEqual(
    headers.flatMap(({ id, spawn }) => (spawn ? [id] : [])).sort(),
  );
}
