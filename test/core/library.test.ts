import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { defineTool, openRuntime, type RuntimeOptions, type ToolCall } from "../../src/index.js";
import { deferred } from "../support/mortal-host.js";
import { obedient } from "../support/runtime.js";
import { scriptedModel } from "../support/scripted-model.js";
import { tempDir } from "../support/temp.js";

async function open(options: RuntimeOptions) {
  const runtime = await openRuntime(options);
  onTestFinished(runtime.close);
  return runtime;
}

const refund = (run: (input: { order: number }, call: ToolCall) => unknown) =>
  defineTool({
    name: "refund",
    description: "Refunds an order.",
    input: z.object({ order: z.number() }),
    afterCrash: "report",
    needsApproval: true,
    run,
  });

test("a session goes on in a later runtime, with that program's instructions and no built-in tool", async () => {
  const [home, model] = [tempDir(), scriptedModel(obedient)];
  const first = await open({ home, model, instructions: "Be terse." });
  expect((await first.session("support-42").ask("One")).text).toBe("You said: One");
  await first.close();
  const second = await open({ home, model, instructions: "Be chatty." });
  await second.session("support-42").ask("Two");
  expect(model.requests[1]).toMatchObject({ system: "Be chatty.", tools: [] });
  expect(JSON.stringify(model.requests[1]!.messages)).toMatch(/One.*Two/);
  expect(await second.session("support-42").messages()).toHaveLength(4);
});

test("a name means exactly that name, for one owner", async () => {
  const runtime = await open({ home: tempDir(), model: scriptedModel(obedient) });
  const [{ id }, same] = await Promise.all([runtime.session("a").get(), runtime.session("a").get()]);
  expect([same.id, (await runtime.session(id).get()).id]).toEqual([id, id]);
  expect((await runtime.session(id.slice(8, 12)).get()).id).not.toBe(id);
  expect((await runtime.session("a", { owner: "ben" }).get()).id).not.toBe(id);
  await expect(runtime.session(id, { owner: "ben" }).ask("Hello")).rejects.toMatchObject({ code: "conflict" });
});

test("a tool gets its checked input and the call's facts, after an approval", async () => {
  const calls: ToolCall[] = [];
  const tools = [refund(({ order }, call) => ({ refunded: order, calls: calls.push(call) }))];
  const session = (await open({ home: tempDir(), model: scriptedModel(obedient), tools })).session("s", {
    owner: "ana",
  });
  const { pending, session: id } = await session.ask('refund {"order":7}');
  expect(calls).toEqual([]);
  expect((await session.settle(pending[0]!.id, { allow: true })).text).toBe('{"refunded":7,"calls":1}');
  expect(calls).toMatchObject([{ session: id, owner: "ana", idempotencyKey: expect.stringContaining(id) }]);
});

test("close lets a run finish, and a serving runtime takes up one that was left", async () => {
  const [home, release] = [tempDir(), deferred()];
  const first = await open({ home, model: scriptedModel(() => ({ text: [release.promise, "Finished."] })) });
  await first.session("a").send("Go");
  const closed = first.close();
  release.resolve();
  await closed;
  await expect(first.session("a").ask("More")).rejects.toMatchObject({ code: "unavailable" });

  const second = await open({ home, drainMs: 1, model: scriptedModel(() => ({ hang: true })) });
  expect((await second.session("a").resume()).text).toBe("Finished.");
  await second.session("b").send("Go");
  await second.close();
  const third = await open({ home, serve: true, model: scriptedModel(obedient) });
  await expect.poll(async () => (await third.session("b").messages()).at(-1)?.text).toBe("You said: Go");
});

test("mistakes are named", async () => {
  const [home, model] = [tempDir(), scriptedModel(() => ({ error: { status: 401, message: "Bad key" } }))];
  const sound = refund(() => "");
  expect(() => defineTool({ ...sound, afterCrash: undefined as never })).toThrow("afterCrash");
  expect(() => defineTool({ ...sound, input: z.string() as never })).toThrow("zod object");
  await expect(openRuntime({ home, model, tools: ["shel"] })).rejects.toThrow('no built-in tool named "shel"');
  await expect(openRuntime({ home, model, tools: [sound, sound] })).rejects.toThrow("Two tools");
  await expect(openRuntime({ home, model, aprove: "auto" } as never)).rejects.toThrow('"aprove"');
  await expect((await open({ home, model })).session("s").ask("Hello")).rejects.toThrow("Bad key");
});

test("a session takes the program's mode as the setting spells it, and a change must be given", async () => {
  const [home, model] = [tempDir(), scriptedModel(obedient)];
  const first = await open({ home, model });
  await first.session("s").ask("One");
  await first.close();
  const second = await open({ home, model, approve: "AUTO" as never });
  await second.session("s").ask("Two");
  expect((await second.session("s").get()).approve).toBe("auto");
  await expect(second.sessions().update("s", undefined as never)).rejects.toThrow("Invalid change");
});
