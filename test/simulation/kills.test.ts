import { readFileSync, statSync, watch } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import Database from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "../../src/client/index.js";
import { createCli } from "../support/cli.js";
import { startFakeProvider } from "../support/fake-provider.js";
import { CHAOS, sizeFrom } from "../support/sizes.js";
import { filesOf, put } from "../support/snapshots.js";
import { FIRST_SEED, randomFrom } from "./world.js";

const KILLS = sizeFrom("KILLS", 4, 200);
const ROUNDS = CHAOS ? 8 : 1;
const FILES = CHAOS ? 3000 : 150;
const SESSIONS = ["one", "two", "three"];
const TOKEN = "a-token-for-the-kill-test";

test.skipIf(process.env.SEED)(
  "a gateway killed at random loses no message and repeats no command",
  { timeout: 120_000 + KILLS * 30_000 },
  async () => {
    const random = randomFrom(FIRST_SEED);
    let commands = 0;
    const provider = await startFakeProvider(
      ({ results, tools }) => {
        if (tools.length === 0 || results.length > 0) return "Done.";
        return {
          calls: [0, 1].map(() => ({ name: "shell", args: { command: `echo e${++commands} >> effects.txt` } })),
        };
      },
      { window: 8000 },
    );
    onTestFinished(provider.close);
    const cli = createCli({ ...provider.env, PERDURE_APPROVE: "auto", PERDURE_TOKEN: TOKEN, PERDURE_SANDBOX: "auto" });
    const acknowledged = new Map(SESSIONS.map((name) => [name, [] as string[]]));

    async function start() {
      const gateway = await cli.serve();
      return { gateway, client: createClient({ url: new URL(gateway.url).origin, token: TOKEN, reconnectMs: 0 }) };
    }
    let { gateway, client } = await start();
    for (const name of SESSIONS) await client.create({ name });

    /** A message that was not acknowledged is sent again with its key. */
    async function sendNext(name: string) {
      const text = `message ${acknowledged.get(name)!.length}`;
      const { seq } = await client.send(name, { text, key: text });
      acknowledged.get(name)!.push(text);
      await client.wait(name, { input: seq });
    }

    for (let kill = 0; kill < KILLS; kill++) {
      const talking = SESSIONS.map(async (name) => {
        for (;;) await sendNext(name);
      });
      const ended = Promise.allSettled(talking);
      // The instant is random, but every process first gets as far as a request to the model.
      const seen = provider.requests.length;
      await expect.poll(() => provider.requests.length).toBeGreaterThan(seen + SESSIONS.length);
      await delay(random() * 300);
      await gateway.kill();
      await ended;
      ({ gateway, client } = await start());
    }

    const statuses: string[] = [];
    for (const name of SESSIONS) {
      await sendNext(name);
      const pages = [await client.messages(name, { limit: 1000 })];
      while (pages[0]!.next) pages.unshift(await client.messages(name, { limit: 1000, before: pages[0]!.next }));
      const messages = pages.flatMap((page) => page.messages);
      expect(messages.filter(({ role }) => role === "user").map(({ text }) => text)).toEqual(acknowledged.get(name));
      const lines = readFileSync(join((await client.get(name)).workspace, "effects.txt"), "utf8")
        .trim()
        .split("\n");
      const calls = messages.flatMap((message) => message.calls ?? []);
      const idOf = (call: (typeof calls)[number]) => /e\d+/.exec(String(call.args.command))![0];
      expect(lines).toEqual(calls.filter((call) => call.status === "ok" || lines.includes(idOf(call))).map(idOf));
      statuses.push(...calls.map(({ status }) => status));
    }
    expect(statuses.filter((status) => status !== "ok" && status !== "interrupted")).toEqual([]);
    expect(provider.violations).toEqual([]);
    await gateway.kill();
    const database = new Database(join(cli.home, "perdure.db"));
    expect(database.pragma("integrity_check", { simple: true })).toBe("ok");
    database.close();
    const cutOff = statuses.filter((status) => status === "interrupted").length;
    if (CHAOS || process.env.KILLS)
      console.log(
        `${KILLS} kills, ${[...acknowledged.values()].flat().length} messages, ${statuses.length} commands, ${cutOff} cut off`,
      );
  },
);

test.skipIf(process.env.SEED)(
  "commands, rewinds, applies, forks, gc and imports killed at random lose no file and block no session",
  async () => {
    const random = randomFrom(FIRST_SEED);
    const cli = createCli({ PERDURE_MODEL: "offline" });
    const names = Array.from({ length: FILES }, (_, at) => `f${at}`);
    const all = (text: string) => Object.fromEntries(names.map((name) => [name, `${name} ${text}\n`]));
    const writeAll = (text: string) => `for f in f*; do echo "$f ${text}" > $f; done`;
    const kills = { all: 0, halfway: 0 };
    const took = new Map<string, number>();

    /** Kills it late in the time that it took before, or at a random change in `watched`. Then runs it again. */
    async function killAndRepeat(args: string[], watched?: string, between = () => {}) {
      const started = cli.start(args);
      let changes = Math.ceil(random() * FILES * 0.5);
      const watcher = watched ? watch(watched, () => --changes > 0 || started.child.kill("SIGKILL")) : undefined;
      if (!watcher) await Promise.race([started.ended, delay((0.4 + random() * 0.6) * (took.get(args[0]!) ?? 600))]);
      const { signal } = await (watcher ? started.ended : started.kill());
      watcher?.close();
      if (signal) kills.all++;
      between();
      const began = Date.now();
      const { code, stdout, stderr } = await cli.run([...args, "--json"]);
      expect(code, stderr).toBe(0);
      took.set(args[0]!, Date.now() - began);
      if (stderr.includes("which is now finished")) kills.halfway++;
      return JSON.parse(stdout);
    }

    put(cli.cwd, all("first"));
    await cli.json(["run", "--name", "main", "hello"]);
    const { seq: start } = await cli.json(["exec", "main", "chmod 600 f0"]);
    const saved = new Map<number, Record<string, string>>();
    for (let round = 0; round < ROUNDS; round++) {
      const watched = round % 2 === 0 ? cli.cwd : undefined;
      await killAndRepeat(["exec", "main", writeAll(`round ${round}`)], watched);
      const before = filesOf(put(cli.cwd, { mine: `before ${round}` }));
      const editByHand = () => void put(cli.cwd, { later: `after ${round}` });
      const { rewind } = await killAndRepeat(["rewind", "main", String(start)], watched, editByHand);
      expect(filesOf(cli.cwd)).toEqual(all("first"));
      // When the first try was whole, or had not begun, the second is a rewind of its own.
      const named = /saved in entry (\d+)/.exec(rewind.notes.join())?.[1];
      if (named) saved.set(rewind.undo, before);
      saved.set(named ? Number(named) : rewind.undo, { later: `after ${round}` });

      const fork = await cli.json(["fork", "main"]);
      await killAndRepeat(["exec", fork.id, writeAll("forked")]);
      expect(filesOf(fork.workspace)).toEqual(all("forked"));
      await killAndRepeat(["apply", fork.id], watched);
      expect(filesOf(cli.cwd)).toEqual(all("forked"));

      const bundle = join(cli.root, `${round}.perdure`);
      await cli.json(["export", "main", "-o", bundle]);
      await cli.json(["delete", fork.id, "--yes"]);
      await killAndRepeat(["gc"]);
      const [imported] = (await killAndRepeat(["import", bundle])).sessions;
      await cli.json(["exec", imported.id, "true"]);
      expect(filesOf(imported.workspace)).toEqual(all("forked"));
      for (const root of [cli.cwd, imported.workspace]) expect(statSync(join(root, "f0")).mode & 0o777).toBe(0o600);
      await cli.json(["delete", imported.id, "--yes"]);
    }

    expect((await cli.json(["list", "--all"])).sessions).toMatchObject([{ name: "main", status: "idle" }]);
    const { points } = await cli.json(["history", "main"]);
    for (const [seq, files] of saved) {
      expect(points).toContainEqual(expect.objectContaining({ seq, kind: "hand_edits" }));
      await cli.json(["rewind", "main", String(seq)]);
      expect(filesOf(cli.cwd)).toMatchObject(files);
    }
    if (CHAOS) console.log(`${kills.all} kills, ${kills.halfway} in the middle of a rewind or an apply`);
  },
);
