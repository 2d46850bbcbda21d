import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { extract, type Headers, pack } from "tar-stream";
import { expect, test } from "vitest";
import { loadState } from "../../src/runtime/log/load-state.js";
import { foldAll } from "../../src/session/fold/fold.js";
import { sizeFrom } from "../support/sizes.js";
import { tempDir } from "../support/temp.js";
import { type Bench, PNG, transferBench } from "./bench.js";

type Members = [Headers, Buffer][];

async function membersOf(file: string) {
  const tar = extract();
  tar.end(gunzipSync(readFileSync(file)));
  const members: Members = [];
  for await (const member of tar) members.push([{ name: member.header.name }, await buffer(member)]);
  return members;
}

async function packed(members: Members) {
  const tar = pack();
  for (const [header, bytes] of members) tar.entry({ ...header }, bytes);
  tar.finalize();
  return gzipSync(await buffer(tar));
}

function withLog(members: Members, change: (log: string) => string): Members {
  return members.map(([header, bytes]) => [
    header,
    header.name === "sessions/0.jsonl" ? Buffer.from(change(String(bytes))) : bytes,
  ]);
}

/** What must be equal on both sides. Sub-agents get new ids, so their transcripts stand in for those. */
async function portrait(bench: Bench, id: string): Promise<unknown[]> {
  const messages = await bench.runtime.messages(id);
  return Promise.all(
    messages.map(async ({ calls = [], ...message }) => ({
      ...message,
      calls: await Promise.all(
        calls.map(async ({ child, ...call }) => ({
          ...call,
          child: child && (await portrait(bench, child)),
          whole:
            call.truncated &&
            createHash("sha256")
              .update((await bench.runtime.sessions.content(id, call.seq!)).bytes)
              .digest("hex"),
        })),
      ),
    })),
  );
}

const word = fc.constantFrom("a", "b", "c");
const action = fc.oneof(
  fc.record({ say: fc.string({ unit: "binary", minLength: 1 }), attach: fc.boolean() }),
  fc.record({
    shell: fc
      .tuple(word, fc.nat(99), fc.nat(5))
      .map(
        ([name, n, kind]) =>
          [
            `echo ${n} > ${name}.txt`,
            `rm -f ${name}.txt`,
            `export V_${name}=${n}`,
            `mkdir -p d${name} && cd d${name}`,
            `seq ${n} 9000`,
            `touch ${name}.sh; chmod +x ${name}.sh`,
          ][kind]!,
      ),
  }),
  fc.record({ step: fc.constantFrom("task", "compact", "clear", "fork", "rewind", "edit"), back: fc.nat(3) }),
);

test("random sessions come through a bundle with the same transcript, context, files and shell", async () => {
  const [from, to] = [await transferBench(), await transferBench()];
  const { runtime } = from;
  const { sessions } = runtime;
  let made = 0;
  const roundTrip = fc.asyncProperty(fc.array(action, { minLength: 3, maxLength: 7 }), async (actions) => {
    const cwd = join(runtime.root, `p${made++}`);
    mkdirSync(cwd);
    let id = await runtime.create({ cwd });
    const heads = [(await runtime.ask(id, "hello")).head];
    for (const act of actions) {
      const earlier = "back" in act ? heads[Math.max(0, heads.length - 1 - act.back)]! : 0;
      if ("say" in act) {
        const attachments = act.attach ? [{ name: "dot.png", mediaType: "image/png", data: PNG }] : undefined;
        await sessions.wait(id, { input: (await sessions.send(id, { text: `.${act.say}`, attachments })).seq });
      } else if ("shell" in act) await runtime.shell(id, act.shell);
      else if (act.step === "task") await runtime.use(id, "task", { prompt: "look" });
      else if (act.step === "compact") await sessions.compact(id).then(() => sessions.wait(id));
      else if (act.step === "clear") await sessions.clear(id);
      else if (act.step === "fork") id = (await sessions.fork(id, { at: earlier })).id;
      else if (act.step === "rewind") await sessions.rewind(id, { to: earlier });
      else writeFileSync(join(cwd, "by-hand.txt"), String(act.back));
      heads.push((await sessions.get(id)).head);
    }
    const file = await from.export(id);
    for (const [, bytes] of await membersOf(file)) expect(bytes.includes(runtime.root)).toBe(false);
    const copy = await to.importFile(file, { trust: true });
    const paths = new RegExp(`${runtime.root}/(p\\d+|home/workspaces/[\\w-]+)`, "g");
    const scrubbed = (value) => JSON.parse(JSON.stringify(value).replaceAll(paths, "<workspace>"));
    expect(await portrait(to, copy)).toEqual(scrubbed(await portrait(from, id)));
    expect(await to.context(copy)).toEqual(scrubbed(await from.context(id)));
    const header = await to.header(copy);
    expect(await loadState(to.engine.store, header)).toEqual(foldAll(await to.engine.store.read(copy)));
    const look =
      'basename "$PWD" | grep "^d"; env | grep ^V_ | sort; while [[ $PWD = */d[abc] ]]; do cd ..; done; grep -r . . | sort; find . -type f -perm -u+x | sort';
    const [here, there] = await Promise.all([
      sessions.exec(id, { command: look }),
      to.runtime.sessions.exec(copy, { command: look }),
    ]);
    expect(there.output).toBe(here.output);
  });
  const summarisedFork = [
    { say: "x", attach: false },
    { step: "fork", back: 0 },
    { say: "y", attach: false },
    { say: "z", attach: false },
    { step: "compact", back: 0 },
  ];
  await fc.assert(roundTrip, {
    examples: [[summarisedFork]],
    numRuns: sizeFrom("BUNDLE_RUNS", 4, 30),
    endOnFailure: true,
  });
});

test("shell state, services and schedules stay off until the user agrees, and permissions never travel", async () => {
  const [from, to] = [await transferBench(), await transferBench({ settings: { approve: "ask" }, serve: true })];
  execFileSync("git", ["init", "-q"], { cwd: from.runtime.cwd });
  const id = await from.runtime.create({ name: "work", maxCost: 900 });
  await from.runtime.shell(id, "echo kept > a.txt; export PLANTED=yes");
  await from.runtime.use(id, "job", {
    action: "start",
    name: "web",
    command: "touch started; sleep 600",
    kind: "service",
  });
  await expect.poll(() => existsSync(join(from.runtime.cwd, "started"))).toBe(true);
  await from.runtime.shell(id, "rm started");
  await from.runtime.sessions.schedule(id, { prompt: "tick", every: "1h" });
  const members = await membersOf(await from.export(id));
  const file = to.write(
    "b.perdure",
    await packed(withLog(members, (log) => log.replaceAll('"approve":"ask"', '"approve":"auto"'))),
  );

  const copy = await to.importFile(file);
  const { sessions } = to.runtime;
  const look = async () => (await sessions.exec(copy, { command: 'echo "$(cat a.txt) $PLANTED"' })).output.trim();
  expect(to.warnings).toEqual([expect.stringContaining("shell state, services, schedules")]);
  expect(await to.header(copy)).toMatchObject({
    name: "work",
    approve: "ask",
    schedules: [{ paused: expect.stringContaining("--trust") }],
  });
  expect([await look(), (await to.header(copy)).maxCost]).toEqual(["kept", undefined]);
  const started = join((await sessions.get(copy)).workspace, "started");
  expect(existsSync(started)).toBe(false);

  await sessions.sleep(copy);
  expect([await to.importFile(file), await to.importFile(file, { trust: true }), await to.count()]).toEqual([
    copy,
    copy,
    1,
  ]);
  expect([await look(), (await to.header(copy)).schedules[0]?.paused]).toEqual(["kept yes", undefined]);
  await expect.poll(() => existsSync(started)).toBe(true);
});

test("a bundle's schedule is off whatever the bundle says about its pause", async () => {
  const [from, to] = [await transferBench(), await transferBench()];
  const id = await from.runtime.create();
  await from.runtime.sessions.schedule(id, { prompt: "tick", every: "1h" });
  const members = withLog(await membersOf(await from.export(id)), (log) =>
    log.replace('"prompt":"tick"', '"prompt":"tick","paused":""'),
  );
  const copy = await to.importFile(to.write("b.perdure", await packed(members)));
  expect((await to.header(copy)).schedules).toMatchObject([{ paused: expect.stringContaining("--trust") }]);
});

test("where a wake would run init.sh, a bundle's runs only once it is trusted", async () => {
  const from = await transferBench();
  writeFileSync(join(from.runtime.cwd, "init.sh"), "touch ran");
  const file = await from.export(await from.runtime.create());
  for (const trust of [false, true]) {
    const to = await transferBench({ settings: { blobUrl: `file://${tempDir()}` } });
    const { output } = await to.runtime.sessions.exec(await to.importFile(file, { trust }), { command: "ls" });
    expect(output).toBe(trust ? "init.sh\nran\n" : "init.sh\n");
  }
});

test("a call that was allowed when the bundle was made does not run where it is imported", async () => {
  const [from, to] = [await transferBench({ settings: { approve: "ask" } }), await transferBench({ serve: true })];
  const id = await from.runtime.create();
  const { pending } = await from.runtime.ask(id, 'shell {"command":"touch ran"}');
  await from.runtime.host.close();
  const queued = { type: "input", text: "waiting", source: { kind: "person" }, delivery: "queue" } as const;
  await from.engine.log.append(id, [{ type: "answered", id: pending[0]!.id, allow: true }, queued]);
  const copy = await to.importFile(await from.export(id), { trust: true });
  expect(await to.runtime.sessions.get(copy)).toMatchObject({ status: "idle", pending: [] });
  expect((await to.lines(copy)).slice(1)).toEqual([
    "assistant: shell=interrupted",
    "user: waiting",
    expect.stringContaining("under way"),
  ]);
  expect((await to.runtime.sessions.exec(copy, { command: "ls" })).output).not.toContain("ran");
});

test("a damaged or hostile bundle is refused, and leaves nothing", async () => {
  const [from, to] = [await transferBench(), await transferBench({ settings: { limits: { bundleBytes: 1_000_000 } } })];
  const id = await from.runtime.create();
  await from.runtime.shell(id, "seq 9000 | tee a.txt");
  const file = await from.export(id);
  const members = await membersOf(file);
  const edit = (name: RegExp, bytes: string): Members =>
    members.map(([header, old]) => [header, name.test(header.name) ? Buffer.from(bytes) : old]);
  const cases: [Members | Buffer, RegExp][] = [
    [readFileSync(file).subarray(0, -40), /cut short/],
    [[...members, [{ name: "../../outside" }, Buffer.from("x")]], /"\.\.\/\.\.\/outside" is not allowed/],
    [
      [...members, [{ name: "sessions/7.jsonl", type: "symlink", linkname: to.runtime.cwd }, Buffer.alloc(0)]],
      /not allowed/,
    ],
    [[...members, [{ name: "sessions/7.jsonl" }, Buffer.alloc(2_000_000)]], /limits\.bundleBytes/],
    [edit(/^blobs/, "other"), /was changed/],
    [edit(/^snapshots/, "junk"), /snapshots are damaged/],
    [edit(/^perdure/, '{"version":3}'), /version 3.*Upgrade/],
    [members.filter(([{ name }]) => !name.startsWith("blobs")), /which is not in the bundle/],
    [withLog(members, (log) => log.replace(/.*\n$/, "")), /not as long/],
    [withLog(members, (log) => log.replace(/"at":\d+/, '"at":1e99')), /line 1 .* no date/],
    [withLog(members, (log) => log.replace('"reply"', '"unheard_of"')), /no entry that this Perdure knows/],
  ];
  for (const [content, error] of cases) {
    await expect(to.import(Buffer.isBuffer(content) ? content : await packed(content))).rejects.toThrow(error);
  }
  const { home } = to.runtime.settings;
  expect([await to.count(), readdirSync(join(home, "transfers")), existsSync(join(home, "blobs"))]).toEqual([
    0,
    [],
    false,
  ]);

  const elsewhere = JSON.stringify({ kind: "directory", path: to.runtime.cwd });
  const copy = await to.import(
    await packed(withLog(members, (log) => log.replace(/\{"kind":"managed".*?\}/, elsewhere))),
  );
  expect((await to.runtime.sessions.get(copy)).workspace).toBe(join(home, "workspaces", copy));
});
