import { expect, test } from "vitest";
import { testGateway } from "../support/gateway.js";

async function hanging() {
  const gateway = await testGateway({
    script: ({ lastUser }) => (lastUser === "Hang" ? { text: "Wait", hang: true } : `You said: ${lastUser}`),
  });
  const { client } = gateway;
  const { id } = await client.create();
  await client.send(id, { text: "Hang" });
  await expect.poll(() => gateway.model.requests).toHaveLength(1);
  const { seq: input } = await client.send(id, { text: "Then deploy" });
  return { gateway, client, id, input };
}

test("cancel lets a queued message run, and then it can't be withdrawn", async () => {
  const { client, id, input } = await hanging();
  await client.cancel(id);
  expect((await client.wait(id, { input })).text).toBe("You said: Then deploy");
  await expect(client.changeQueue(id, { input, change: "withdrawn" })).rejects.toMatchObject({ code: "conflict" });
});

test("a held message outlasts other runs, a clear and a restart, stays out of forks, and runs once released", async () => {
  const { gateway, client, id, input } = await hanging();
  expect((await client.cancel(id, { hold: true })).status).toBe("idle");
  expect(await client.wait(id, { input })).toMatchObject({ outcome: "cancelled", text: "" });
  await client.wait(id, { input: (await client.send(id, { text: "Other" })).seq });
  await client.clear(id);
  await gateway.restart();
  expect((await client.messages(id, { limit: 1 })).queued).toMatchObject([{ text: "Then deploy", held: true }]);
  expect((await client.messages((await client.fork(id)).id, { limit: 1 })).queued).toBeUndefined();
  await client.changeQueue(id, { input, change: "released" });
  expect((await client.wait(id, { input })).text).toBe("You said: Then deploy");
  expect(gateway.model.requests.map(({ lastUser }) => lastUser)).toEqual(["Hang", "Other", "Then deploy"]);
});

test("a withdrawn message never runs, and whoever waits for it is told", async () => {
  const { gateway, client, id, input } = await hanging();
  const waiting = client.wait(id, { input });
  await client.changeQueue(id, { input, change: "withdrawn" });
  expect(await waiting).toMatchObject({ outcome: "cancelled", error: "The message was withdrawn before it ran." });
  expect((await client.cancel(id)).status).toBe("idle");
  expect(gateway.model.requests).toHaveLength(1);
});
