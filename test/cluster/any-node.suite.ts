import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { ClusterNode } from "../../bench/servers/node.js";
import type { StreamItem } from "../../src/api/views.js";
import { createClient } from "../../src/client/index.js";
import { listed } from "../../src/store/blobs.suite.js";
import { s3Blobs } from "../../src/store/s3-blobs.js";
import { createCli } from "../support/cli.js";
import { tempDir } from "../support/temp.js";
import { ask, entriesOf, isRunning, linesOf, obedient, type Rig } from "./rig.js";

function follow({ client }: ClusterNode, session: string): { items: StreamItem[]; draft(): string } {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const items: StreamItem[] = [];
  void (async () => {
    for await (const item of client.follow(session, { signal: stop.signal })) items.push(item);
  })();
  return { items, draft: () => items.map((item) => (item.type === "delta" ? item.text : "")).join("") };
}

export function anyNodeCases(rig: Rig): void {
  test("shares tokens and rate limits, and loses none of three nodes' writes to memory", async () => {
    const { token } = await rig.nodes[0].client.admin.createToken({ owner: "ann", messagesPerMinute: 1 });
    const anns = rig.nodes.map(({ url }) => createClient({ url, token }));
    const { id } = await anns[1].create({ tools: [] });
    const sent = await Promise.allSettled(anns.map((client) => client.send(id, { text: "hi" })));
    // One, or two if the minute turned.
    expect(sent.filter(({ status }) => status === "fulfilled").length).toBeOneOf([1, 2]);

    const facts = rig.nodes.map((node, n) => ({ node, text: `fact ${n}` }));
    const remember = async ({ node, text }: (typeof facts)[0]) => {
      const session = await node.client.create({ tools: ["memory"] });
      await ask(node, session.id, `memory ${JSON.stringify({ action: "add", text })}`);
      return session.id;
    };
    const [first] = await Promise.all(facts.map(remember));
    await expect(anns[1].wait(first, { input: 2 })).rejects.toMatchObject({ code: "not_found" });
    const memory = await ask(rig.nodes[2], first, 'memory {"action": "read"}');
    for (const { text } of facts) expect(memory).toContain(text);
  });

  test("fires a sleeping session's schedule once, and leaves no finished wake-up behind", async () => {
    const [a, b] = rig.nodes;
    const { id } = await a.client.create({ tools: [] });
    await b.client.schedule(id, { prompt: "ring", at: "1s" });
    await a.client.sleep(id);
    await expect.poll(async () => (await a.client.get(id)).usage.output).toBeGreaterThan(0);
    await expect.poll(() => rig.sql("SELECT status FROM perdure_dbos.workflow_status"), { interval: 200 }).toEqual([]);
    expect((await entriesOf(b, id)).filter(({ type }) => type === "input")).toMatchObject([
      { source: { kind: "schedule" } },
    ]);
  });

  test("streams a reply that another node is writing, from its start, and cancels it", async () => {
    const [a, b, c] = rig.nodes;
    const id = await rig.awakeOn(a);
    const long = "é🙂".repeat(4000);
    let goOn = () => {};
    const paused = new Promise<void>((resolve) => {
      goOn = resolve;
    });
    rig.script = () => ({ text: ["one ", long, paused, " two."], hang: true });
    onTestFinished(() => {
      rig.script = obedient;
    });
    const early = follow(b, id);
    await expect.poll(() => early.items.at(-1)?.type).toBe("caught_up");
    const { seq } = await b.client.send(id, { text: "write" });
    await expect.poll(early.draft).toBe(`one ${long}`);
    const late = follow(c, id);
    await expect.poll(late.draft).toBe(`one ${long}`);
    goOn();
    for (const follower of [early, late]) await expect.poll(follower.draft).toBe(`one ${long} two.`);
    await c.client.cancel(id);
    expect(await b.client.wait(id, { input: seq })).toMatchObject({ outcome: "cancelled" });
    expect(await rig.holderOf(id)).toBe(rig.nameOf(a));
  });

  test("shows the output of a command that another node is running", async () => {
    const [a, b] = rig.nodes;
    const id = await rig.awakeOn(a);
    await a.client.send(id, { text: "$ echo begun; sleep 600" });
    for await (const item of b.client.follow(id, { progress: true }))
      if (item.type === "progress" && item.output === "begun") break;
    expect(await rig.holderOf(id)).toBe(rig.nameOf(a));
    await b.client.cancel(id);
  });

  test("approves on one node what another asked, and the rule holds on the third", async () => {
    const [a, b, c] = rig.nodes;
    const { id } = await a.client.create({ approve: "ask" });
    const { pending } = await b.client.wait(id, { input: (await a.client.send(id, { text: "$ touch made" })).seq });
    await b.client.settle(id, pending[0].id, { allow: true, always: true });
    expect(await c.client.wait(id)).toMatchObject({ outcome: "completed" });
    await c.client.sleep(id);
    expect(await ask(c, id, "$ touch made")).toContain("result:");
  });

  test("works with an awake session's files and services from any node, and it stays where it is", async () => {
    const [a, b, c] = rig.nodes;
    const pids = join(tempDir(), "pids");
    const id = await rig.awakeOn(a, "echo ignored > .gitignore; echo first > file");
    await ask(
      b,
      id,
      `job ${JSON.stringify({ action: "start", name: "web", command: `echo $$ >> ${pids}; echo up; exec sleep 600` })}`,
    );
    const { seq } = await b.client.exec(id, { command: "seq 50000 > ignored" });
    expect(await c.client.file(id, "ignored")).toMatchObject({
      bytes: 288_894,
      text: expect.stringContaining("\n9999\n"),
    });
    await expect(c.client.file(id, "missing")).rejects.toMatchObject({ code: "not_found" });
    expect(await b.client.jobs(id)).toMatchObject([{ name: "web", status: "running" }]);
    await expect.poll(() => c.client.jobLog(id, "web")).toContain("up");

    const fork = await b.client.fork(id);
    await c.client.exec(fork.id, { command: "echo second > file" });
    expect((await b.client.diff(fork.id)).patch).toContain("+second");
    expect(await b.client.apply(fork.id)).toMatchObject({ files: ["file"] });
    expect(await c.client.file(id, "file")).toMatchObject({ text: "second\n" });

    const stopped = b.client.exec(id, { command: `echo $$ > ${pids}.exec; sleep 600` });
    await expect.poll(() => linesOf(`${pids}.exec`)).toHaveLength(1);
    await c.client.cancel(id);
    expect(await stopped).toMatchObject({ exitCode: null });
    // The second is the fork's own.
    expect(linesOf(pids).map(isRunning)).toEqual([true, true]);
    expect(await rig.holderOf(id)).toBe(rig.nameOf(a));

    await c.client.rewind(id, { to: seq });
    expect(await b.client.file(id, "file")).toMatchObject({ text: "first\n" });
    await c.client.delete(fork.id);
    await b.client.delete(id);
    expect(linesOf(pids).filter(isRunning)).toEqual([]);
    await expect.poll(() => rig.nodes.filter(({ home }) => existsSync(join(home, "workspaces", id)))).toEqual([]);
  });

  test("frees its copy of a session that another node has changed, and fills it again", async () => {
    const [a, b] = rig.nodes;
    const [moved, stayed] = [await rig.awakeOn(a, "echo one > file"), await rig.awakeOn(a, "echo one > file")];
    await Promise.all([a.client.sleep(moved), a.client.sleep(stayed)]);
    await b.client.exec(moved, { command: "echo two >> file" });
    await b.client.sleep(moved);
    const has = ({ home }: typeof a, id: string) => existsSync(join(home, "workspaces", id));
    expect(has(a, moved)).toBe(true);
    for (const node of [a, b]) await node.client.gc();
    expect([has(a, moved), has(b, moved), has(a, stayed)]).toEqual([false, true, true]);
    expect(await a.client.exec(moved, { command: "cat file" })).toMatchObject({ output: "one\ntwo\n" });
    await Promise.all([a.client.delete(moved), a.client.delete(stayed)]);
  });

  test("exports another node's directory from its checkpoint, and not from what is at that path here", async () => {
    const cwd = tempDir();
    const { id } = await rig.nodes[0].client.create({ cwd });
    await rig.nodes[0].client.exec(id, { command: "touch theirs" });
    writeFileSync(join(cwd, "unrelated"), "");
    const [here, elsewhere] = [createCli(rig.env), createCli()];
    const { file } = await here.json(["export", id]);
    const [copy] = (await elsewhere.json(["import", file])).sessions;
    expect((await elsewhere.run(["exec", copy.id, "ls"])).stdout).toBe("theirs\n");
  });

  test("wakes on a node that never saw it with files, history, shell and services, and uploads only changes", async () => {
    const [a, b, c] = rig.nodes;
    const pids = join(tempDir(), "pids");
    const id = await rig.awakeOn(
      a,
      `git init -q; echo built > .gitignore; echo 'echo again > built' > init.sh; echo once > built
       head -c 500000 /dev/urandom > big; git add .; git -c user.name=a -c user.email=a@example.com commit -qm begun
       mkdir deep; echo kept > deep/file; cd deep; export COLOUR=teal; greet() { echo hello; }`,
    );
    await ask(
      a,
      id,
      `job ${JSON.stringify({ action: "start", name: "web", command: `echo $$ >> ${pids}; exec sleep 600` })}`,
    );
    const stored = async () =>
      (await listed(s3Blobs(rig.env.PERDURE_BLOB_URL, rig.env))).reduce((sum, { bytes }) => sum + bytes, 0);
    const before = await stored();
    await b.client.sleep(id);
    expect(existsSync(join(b.home, "workspaces", id))).toBe(false);
    const look = "echo $COLOUR $(greet) $(cat file ../built) $(git log --format=%s); echo more >> file";
    expect(await b.client.exec(id, { command: look })).toMatchObject({ output: "teal hello kept again begun\n" });
    expect((await stored()) - before).toBeLessThan(20_000);
    await expect.poll(() => linesOf(pids).map(isRunning)).toEqual([false, true]);
    await ask(c, id, "what came back?");
    expect(JSON.stringify(rig.provider.requests.at(-1)?.messages)).toMatch(/Ignored files.*init\.sh\) ran/);

    // Back on the first node, whose copy is now behind.
    await c.client.sleep(id);
    expect(await a.client.exec(id, { command: "cat file" })).toMatchObject({ output: "kept\nmore\n" });
    await a.client.delete(id);
  });

  test("moves a hosted agent's memory and files to another node, and back", async () => {
    const [a, b] = rig.nodes;
    const { id } = await a.client.create({ agent: "small" });
    for (const [node, word] of [
      [a, "one"],
      [b, "two"],
      [a, "three"],
    ] as const) {
      await node.client.sleep(id);
      await node.client.exec(id, { command: "true" });
      expect(await rig.holderOf(id)).toBe(rig.nameOf(node));
      await ask(node, id, `#w${word}\n$ echo ${word} >> file`);
    }
    expect(await ask(a, id, "Well?")).toBe("I remember: #wone #wtwo #wthree");
    expect(await a.client.exec(id, { command: "cat file" })).toMatchObject({ output: "one\ntwo\nthree\n" });
    await a.client.delete(id);
  });
}
