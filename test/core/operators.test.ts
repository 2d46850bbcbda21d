import { describe, expect, test } from "vitest";
import { z } from "zod";
import { defineAgent, type RuntimeOptions } from "../../src/index.js";
import { open } from "../support/library.js";
import { obedient, tool } from "../support/runtime.js";
import { scriptedModel } from "../support/scripted-model.js";
import { staffedShop } from "../support/staffed-shop.js";
import { tempDir } from "../support/temp.js";

const OWNER = "auth0|123";
const forbidden = { code: "forbidden" };

async function shop(given: RuntimeOptions & { ask?: "owner" | "operator" | null; input?: z.ZodType } = {}) {
  const { ask = "operator", input = z.looseObject({}), ...options } = given;
  const ran: unknown[] = [];
  const refund = tool("refund", (args) => `refunded ${ran.push(args)}`, { needsApproval: true, input });
  const beforeTool = ask ? ({ tool }: { tool: string }) => (tool === "refund" ? { ask } : undefined) : undefined;
  const specialist = scriptedModel(obedient);
  const billing = defineAgent({
    name: "billing",
    model: specialist,
    instructions: "Bill.",
    tools: [refund],
    beforeTool,
  });
  const model = scriptedModel(obedient);
  const support = defineAgent({ name: "support", model, tools: [refund, billing], beforeTool });
  const runtime = await open({ agents: [support], ...options });
  const [session, sessions] = [runtime.session("ticket", { owner: OWNER }), runtime.sessions(OWNER)];
  return { runtime, session, sessions, ran, specialist };
}

const viaBilling = (args = "{}") => `billing ${JSON.stringify({ prompt: `refund ${args}` })}`;

describe.each([
  ["an agent's", 'refund {"amount":500}'],
  ["a sub-agent's", viaBilling('{"amount":500}')],
])("%s call for the operator", (_, request) => {
  test("is not settled by the owner, whose messages are kept", async () => {
    const home = tempDir();
    const { session, sessions, ran, runtime } = await shop({ home });
    const { pending, session: id } = await session.ask(request);
    expect(pending).toMatchObject([{ by: "operator", tool: "refund" }]);
    for (const answer of [{ allow: true }, { allow: true, always: true }, { allow: false }])
      await expect(session.settle(pending[0]!.id, answer)).rejects.toMatchObject(forbidden);
    await sessions.update(id, { approve: "auto" });
    expect(await session.ask("Any news?")).toMatchObject({ status: "waiting", pending });
    expect([ran, await sessions.rules()]).toEqual([[], []]);
    await runtime.close();

    const later = await shop({ home });
    expect(await later.runtime.approvals()).toMatchObject([
      { id: pending[0]!.id, session: id, owner: OWNER, name: "ticket", tool: "refund", args: { amount: 500 } },
    ]);
    await later.runtime.settle(id, pending[0]!.id, { allow: true });
    await later.runtime.settle(id, pending[0]!.id, { allow: true });
    expect((await later.session.resume()).text).toBe("You said: Any news?");
    expect([later.ran, await later.runtime.approvals()]).toEqual([[{ amount: 500 }], []]);
  });

  test("hears the operator's reason", async () => {
    const { session, runtime } = await shop();
    const { pending } = await session.ask(request);
    await runtime.settle("ticket", pending[0]!.id, { allow: false, reason: "Too old." });
    expect((await session.resume()).text).toMatch(/staff denied this call.*Too old\./);
  });

  test.each(["cancel", "clear", "delete"] as const)("is withdrawn by %s", async (operation) => {
    const { session, sessions, runtime, ran } = await shop();
    const { pending, session: id } = await session.ask(request);
    await sessions[operation](id);
    await expect.poll(runtime.approvals).toEqual([]);
    await expect(runtime.settle(id, pending[0]!.id, { allow: true })).rejects.toMatchObject({ code: "not_found" });
    expect(ran).toEqual([]);
  });
});

test("an owner's approval from before the hook was deployed is not the operator's", async () => {
  const home = tempDir();
  const before = await shop({ home, ask: null });
  const { pending } = await before.session.ask("refund {}");
  await before.runtime.close();
  const { session, ran } = await shop({ home });
  expect((await session.settle(pending[0]!.id, { allow: true })).pending).toMatchObject([{ by: "operator" }]);
  expect(ran).toEqual([]);
});

test("an owner can't go round an agent: to its sub-agent, or to a shell", async () => {
  const { session, sessions, specialist } = await shop({ ask: "owner" });
  const child = (await session.ask(viaBilling())).pending[0]!.child!;
  expect(specialist.requests[0]).toMatchObject({ system: "Bill.", tools: ["refund"] });
  await expect(sessions.send(child, { text: "refund {}" })).rejects.toMatchObject(forbidden);
  await expect(sessions.fork(child)).rejects.toMatchObject(forbidden);
  await expect(sessions.exec("ticket", { command: "true" })).rejects.toMatchObject(forbidden);
});

test("with ownerAutoApprove off, an owner can't waive approvals, and what they had waived no longer counts", async () => {
  const home = tempDir();
  const before = await shop({ home, ask: null });
  await before.session.settle((await before.session.ask("refund {}")).pending[0]!.id, { allow: true, always: true });
  await before.sessions.update("ticket", { approve: "auto" });
  await before.runtime.close();

  const { session, sessions, runtime } = await shop({ home, ask: null, ownerAutoApprove: false });
  const { id } = (await session.ask("refund {}")).pending[0]!;
  await expect(session.settle(id, { allow: true, always: true })).rejects.toMatchObject(forbidden);
  await expect(sessions.create({ approve: "auto" })).rejects.toMatchObject(forbidden);
  await expect(sessions.update("ticket", { approve: "auto" })).rejects.toMatchObject(forbidden);
  expect((await session.settle(id, { allow: true })).text).toBe("refunded 1");
  expect((await runtime.sessions().create({ approve: "auto" })).approve).toBe("auto");
});

test.each(["an answer", "a message"])("of two sub-agents that wait, one hears %s as the reason", async (how) => {
  const { session } = await shop({ ask: "owner" });
  await session.send(`${viaBilling('{"n":1}')}\n${viaBilling('{"n":2}')}`);
  await expect.poll(async () => (await session.get()).pending).toHaveLength(2);
  const [first, second] = (await session.get()).pending;
  if (how === "a message") await session.send("Wrong order.");
  else await session.settle(first!.id, { allow: false, reason: "Wrong order." });
  await expect.poll(async () => (await session.get()).pending).toEqual([second]);
  const { text } = await session.settle(second!.id, { allow: true });
  expect(text.split("\n").sort()).toEqual([expect.stringContaining("Their reason: Wrong order."), "refunded 1"]);
});

const amount = z.number();
test.each([
  ["a new required field", z.object({ amount, currency: z.string() }), "make it again"],
  ["a new default", z.object({ amount, currency: z.string().default("EUR") }), "needs a new approval"],
  ["a dropped field", z.object({}), "needs a new approval"],
  ["a new optional field", z.object({ amount, note: z.string().optional() }), "refunded 1"],
])("an approval across a deploy with %s", async (_, input, said) => {
  const home = tempDir();
  const before = await shop({ home, input: z.object({ amount }) });
  const { pending } = await before.session.ask('refund {"amount":5}');
  await before.runtime.close();
  const { session, runtime, ran } = await shop({ home, input });
  await runtime.settle("ticket", pending[0]!.id, { allow: true });
  expect((await session.resume()).text).toContain(said);
  expect(ran).toEqual(said === "refunded 1" ? [{ amount: 5 }] : []);
});

test("a chat is told that it waits for staff, with no buttons, and again for each message", async () => {
  const { gateway, session } = await staffedShop();
  const channels = gateway.host.admin().channels();
  const origin = { source: { kind: "person" }, replyTo: { channel: "telegram", chat: "7" } } as const;
  const sessions = gateway.host.sessions(OWNER);
  for (const text of ["refund {}", "Any news?"]) {
    const { seq } = await channels.deliver(session, { text, key: text }, origin);
    expect(await channels.deliver(session, { text, key: text }, origin)).toEqual({ seq });
    expect((await sessions.wait(session, { input: seq })).status).toBe("waiting");
  }
  const told = { kind: "text", text: expect.stringContaining("waiting for staff") };
  expect((await channels.outbox(session)).map(({ message }) => message)).toEqual([told, told]);
});
