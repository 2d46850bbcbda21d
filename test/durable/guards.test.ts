import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { defineAgent, defineTool, type Runtime } from "../../src/index.js";
import { crashTest, scriptedModel, type Trial } from "../../src/testing/index.js";
import { sampledCrashTest } from "../support/crash-sample.js";
import { open } from "../support/library.js";
import { missingPostgres, startPostgres } from "../support/postgres.js";
import { keepTempInMemory, tempDir, tempDirFor } from "../support/temp.js";

// Hooks, the operator's approval and the guard of seen files, across crashes and across nodes.

function shop(effect: Trial["effect"]) {
  const refund = defineTool({
    name: "refund",
    description: "Refunds.",
    input: z.object({ amount: z.number() }),
    afterCrash: "rerun",
    run: ({ amount }, call) => call.step("pay", (key) => effect(`refund ${amount}`, key)).then(() => "card 4111"),
  });
  const calls = [5000, 500].map((amount) => ({ name: "refund", args: { amount } }));
  return defineAgent({
    name: "shop",
    model: scriptedModel([{ calls }, ({ results }) => results.join(" | "), "No news."]),
    tools: [refund],
    beforeTool: ({ input }) => (input.amount > 1000 ? { deny: "Too much." } : { ask: "operator" }),
    afterTool: () => ({ output: "Refunded." }),
  });
}

async function refundThroughStaff(front: Runtime, back: Runtime, paid: Set<string>) {
  const session = front.session("ticket", { owner: "ann" });
  expect((await session.ask("Refund")).status).toBe("waiting");
  await session.send("Any news?");
  const [waiting, ...others] = await back.approvals();
  expect([waiting!.args, others, paid.size]).toEqual([{ amount: 500 }, [], 0]);
  await back.settle(waiting!.session, waiting!.id, { allow: true });
  await session.resume();
  const said = JSON.stringify(await session.messages());
  expect(said).toMatch(/Too much.*Refunded\..*No news/);
  expect([said.includes("4111"), [...paid]]).toEqual([false, ["refund 500"]]);
}

function editor() {
  const write = { name: "write", args: { path: "a", content: "new\n" } };
  const model = scriptedModel([
    { calls: [{ name: "read", args: { path: "a" } }] },
    "Read.",
    { calls: [write] },
    "Tried.",
  ]);
  const workspace = tempDirFor("none");
  writeFileSync(join(workspace, "a"), "old\n");
  return { model, workspace, tools: ["read", "write"], approve: "auto", sandbox: "none" } as const;
}

async function writeOverHandEdit(workspace: string, reader: Runtime, writer: () => Promise<Runtime>) {
  await reader.session("edit").ask("Read");
  appendFileSync(join(workspace, "a"), "mine\n");
  expect((await (await writer()).session("edit").ask("Write")).text).toBe("Tried.");
  expect(readFileSync(join(workspace, "a"), "utf8")).toBe("old\nmine\n");
}

test("no crash lets a call past a hook or the operator, or stores what afterTool replaced", async () => {
  keepTempInMemory();
  const { points } = await crashTest(({ effect }) => {
    const paid = new Set<string>();
    return {
      agents: [shop((name, key) => void (paid.add(name) && effect(name, key)))],
      run: (runtime) => refundThroughStaff(runtime, runtime, paid),
    };
  });
  expect(points).toEqual(expect.arrayContaining([expect.stringMatching(/^after .*call_reviewed/), "after answered"]));
});

test("no crash makes the agent forget which version of a file it read", async () => {
  await sampledCrashTest(() => {
    const options = editor();
    return { ...options, run: (runtime) => writeOverHandEdit(options.workspace, runtime, async () => runtime) };
  });
});

test.skipIf(missingPostgres())(
  "on PostgreSQL, another node settles a refund, and a restart keeps the guard",
  async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.remove());
    const shared = { databaseUrl: await postgres.createDatabase(), blobUrl: `file://${tempDir()}` };
    const paid = new Set<string>();
    const node = () => open({ ...shared, agents: [shop((name) => void paid.add(name))] });
    await refundThroughStaff(await node(), await node(), paid);

    const options = { ...shared, ...editor(), home: tempDir() };
    const reader = await open(options);
    await writeOverHandEdit(options.workspace, reader, () => reader.close().then(() => open(options)));
  },
);
