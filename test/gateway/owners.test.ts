import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pairingsOf } from "../../src/runtime/access/pairings.js";
import { collect, testGateway } from "../support/gateway.js";

test("no token or webhook secret reaches the home or the log", async () => {
  const gateway = await testGateway({ settings: { token: "set-in-the-environment" } });
  const bob = await gateway.owner("bob");
  const hook = await bob.client.admin.createWebhook((await bob.client.create()).id);
  await gateway.request("POST", `${hook.path}?secret=${hook.secret}`, { token: null });
  for (const token of [gateway.token, bob.token]) await gateway.request("GET", `/v1/sessions/${token}?token=${token}`);
  const { home } = gateway.settings;
  const announced = readFileSync(join(home, "gateway.json"), "utf8");
  await gateway.stop();

  const files = readdirSync(home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const written = [announced, ...gateway.logs, ...files.map((file) => readFileSync(join(file.parentPath, file.name)))];
  for (const secret of [gateway.token, bob.token, hook.secret]) {
    expect(written.filter((bytes) => bytes.includes(secret))).toEqual([]);
  }
  expect(gateway.logs.map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ level: "info", method: "POST", path: "/v1/sessions", status: 201, owner: "bob" }),
  );
});

test("revoking a token ends its streams and waits, wherever it is revoked, and spares other tokens", async () => {
  const gateway = await testGateway({ script: () => ({ hang: true }) });
  const [first, second] = [await gateway.owner("bob"), await gateway.owner("bob")];
  const { id } = await first.client.create();
  await first.client.send(id, { text: "go" });
  const waiting = first.client.wait(id).catch((error) => error);
  const streams = [collect(() => first.client.follow(id)), collect(() => second.client.changes())];
  await expect.poll(() => streams.every(({ items }) => items.length > 0)).toBe(true);

  expect(await gateway.client.admin.revokeToken(first.id)).toMatchObject([{ id: first.id }]);
  expect(await streams[0]!.ended).toMatchObject({ code: "unauthorized" });
  expect(await waiting).toMatchObject({ code: "unauthorized" });
  expect((await second.client.get(id)).owner).toBe("bob");

  await gateway.host.admin().revokeToken("bob");
  expect(await streams[1]!.ended).toMatchObject({ code: "unauthorized" });
  expect(await gateway.client.admin.tokens()).toEqual([]);
});

test("an owner's limits hold for messages and webhooks, and can be changed", async () => {
  const gateway = await testGateway({ script: () => ({ text: "Done", usage: { cost: 2 } }) });
  const { admin } = gateway.client;
  const { client } = await gateway.owner("bob", { dailyCost: 1 });
  const { id } = await client.create();
  const hook = await client.admin.createWebhook(id);
  const { seq } = await client.send(id, { text: "one", key: "first" });
  const { head } = await client.wait(id, { input: seq });
  await expect(client.send(id, { text: "two", key: "second" })).rejects.toThrow(/daily cost limit of \$1/);
  // A sender who missed the acknowledgement must not be told that a stored message was refused.
  expect(await client.send(id, { text: "one", key: "first" })).toMatchObject({ seq });
  expect((await client.get(id)).head).toBe(head);
  expect((await gateway.request("POST", hook.path, { token: hook.secret })).status).toBe(429);

  expect(await admin.setLimits("bob", { messagesPerMinute: 1 })).toEqual({ messagesPerMinute: 1, dailyCost: 1 });
  await admin.setLimits("bob", { dailyCost: null });
  expect(await admin.tokens()).toMatchObject([{ owner: "bob", messagesPerMinute: 1, dailyCost: null }]);
  await client.send(id, { text: "three" });
  // Two, since a new minute may begin before the first.
  const more = client.send(id, { text: "four" }).then(() => client.send(id, { text: "five" }));
  await expect(more).rejects.toThrow(/1 messages a minute/);
});

test("a webhook wakes its session with untrusted text, once for each delivery, until it is removed", async () => {
  const { client, request, model, token } = await testGateway({ settings: { limits: { messageBytes: 100 } } });
  const { id } = await client.create({ name: "builds" });
  const { secret, ...hook } = await client.admin.createWebhook("builds", { name: "ci" });
  expect(await client.admin.webhooks()).toEqual([hook]);
  const delivery = { token: secret, body: "build 7 failed", headers: { "x-github-delivery": "d1" } };
  const first = await request("POST", hook.path, delivery);
  expect(first.status).toBe(202);
  expect((await request("POST", `${hook.path}?secret=${secret}`, { ...delivery, token: null })).json).toEqual(
    first.json,
  );
  await client.wait(id);
  expect((await client.messages(id)).messages).toMatchObject([
    { role: "notice", text: "build 7 failed", source: { kind: "webhook", name: "ci" } },
    { role: "assistant" },
  ]);
  expect(model.requests[0]!.messages.at(-1)!.text).toMatch(/untrusted/i);

  const status = async (options: object) => (await request("POST", hook.path, { ...delivery, ...options })).status;
  expect(await status({ token })).toBe(401);
  expect(await status({ body: "x".repeat(101) })).toBe(413);
  expect(await status({ body: new Uint8Array([1, 0, 0, 0, 2]) })).toBe(400);
  expect((await request("GET", "/v1/sessions", { token: secret })).status).toBe(401);
  await client.admin.removeWebhook(hook.id);
  expect(await status({})).toBe(401);

  await client.admin.createWebhook(id);
  await client.delete(id);
  expect(await client.admin.webhooks()).toEqual([]);
});

test("the admin pairs and unpairs chat users, and an owner links a session", async () => {
  const { client, host } = await testGateway();
  const pairings = pairingsOf(host.records);
  const code = (await pairings.request({ id: "slack:U1", name: "U" }))!;
  expect(await client.admin.pairings()).toMatchObject({ pairings: [], pending: [{ id: "slack:U1", code }] });
  const pairing = await client.admin.pair({ code, owner: "admin" });
  expect(await client.admin.pairings()).toEqual({ pairings: [pairing], pending: [] });
  const { id } = await client.create({ name: "s" });
  expect(await pairings.redeem((await client.admin.link("s")).code, "admin", "m")).toBe(id);
  await client.admin.unpair("slack:U1");
  expect(await pairings.ownerOf("slack:U1")).toBeUndefined();
  expect(() => host.admin("bob").channels()).toThrow("Only the admin");
  await expect(host.admin("bob").pair({ code: "slack:U1" })).rejects.toMatchObject({ code: "forbidden" });
});
