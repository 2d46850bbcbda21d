import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { describePending } from "../../src/cli/pending.js";
import { defineTool, openRuntime } from "../../src/index.js";
import { toolFrom } from "../../src/runtime/library/custom-tool.js";
import { WAITS_FOR_EVENT } from "../../src/session/format/pending.js";
import { scriptedModel } from "../../src/testing/index.js";
import { call, obey, startBot } from "../channels/bot.js";
import { testGateway } from "../support/gateway.js";
import { missingPostgres, startPostgres } from "../support/postgres.js";
import { obedient } from "../support/runtime.js";
import { tempDir } from "../support/temp.js";

const definition = { name: "work", description: "Works.", input: z.object({}), afterCrash: "rerun" } as const;

test("a wait shows over HTTP, in a response and in the CLI, and only the admin's post ends it", async () => {
  const work = defineTool({ ...definition, run: (_, call) => call.waitFor("paid:a/b") });
  const gateway = await testGateway({ script: obedient, tools: [toolFrom(work)], settings: { tools: ["work"] } });
  const { client, request } = gateway;
  const shown = 'The work call is waiting for the event "paid:a/b".';
  let previous_response_id: string | undefined;
  for (const input of ["work {}", "Any news?"]) {
    const { json } = await request("POST", "/v1/responses", { body: { input, previous_response_id } });
    expect(json).toMatchObject({ status: "completed", output: [{ content: [{ text: WAITS_FOR_EVENT }] }] });
    previous_response_id = json.id;
  }
  const { id, pending } = (await client.list()).sessions[0]!;
  expect(describePending("s", pending[0]!)).toContain(shown);

  const { token } = await client.admin.createToken({ owner: "ann" });
  const post = (body: string, token?: string) => request("POST", "/v1/events/paid:a%2Fb", { body, token });
  expect((await post("1", token)).status).toBe(403);
  expect((await post("{")).status).toBe(400);
  expect((await post(JSON.stringify("x".repeat(300_000)))).status).toBe(413);
  expect((await post("false")).json).toEqual({ delivered: 1 });
  await client.wait(id);
  expect((await client.messages(id)).messages.flatMap(({ calls }) => calls ?? [])).toMatchObject([{ output: "false" }]);
});

test("a chat is told of a wait, with no buttons, and gets the answer after the emit", async () => {
  const work = toolFrom(defineTool({ ...definition, run: (_, { waitFor }) => waitFor("paid") }));
  const bot = await startBot("telegram", obey, { PERDURE_TOOLS: "work" }, undefined, [work]);
  const told = await bot.ask("ana", call("work", {}), "still under way");
  expect(told).toMatchObject({ buttons: [], text: expect.not.stringMatching(/paid|event/) });
  await bot.host.admin().emit("paid", "yes");
  await bot.sees("ana", "result: yes");
});

test.skipIf(missingPostgres())(
  "on PostgreSQL, another node's emits reach every wait that they race, and a sleep ends",
  async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.remove());
    const shared = { databaseUrl: await postgres.createDatabase(), blobUrl: `file://${tempDir()}` };
    const other = await openRuntime({ ...shared, home: tempDir(), model: scriptedModel([]) });
    onTestFinished(() => other.close());
    const emits: Promise<void>[] = [];
    const work = defineTool({
      ...definition,
      async run(_, call) {
        const heard = await call.loop("race", 0, async (round, { step, waitFor }) => {
          const event = `${call.session}:${round}`;
          const delayed = () => new Promise((resolve) => setTimeout(resolve, round * 3));
          await step("ask", () => void emits.push(delayed().then(() => other.emit(event, round + 1))));
          const next = await waitFor(event, { schema: z.number() });
          return next === 12 ? { done: next } : { next: next! };
        });
        await call.sleep(1100);
        return heard;
      },
    });
    const model = scriptedModel([{ calls: [{ name: "work" }] }, ({ results }) => `Heard ${results}`]);
    const runtime = await openRuntime({ ...shared, home: tempDir(), model, tools: [work], serve: true });
    onTestFinished(() => runtime.close());
    const session = runtime.session("race");
    await session.send("Go");
    await expect.poll(async () => (await session.messages()).at(-1)?.text, { timeout: 60_000 }).toBe("Heard 12");
    expect(await Promise.all(emits)).toHaveLength(12);
  },
);
