import { sign } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import type { NewWebhook } from "../../src/api/admin.js";
import { testGateway } from "../support/gateway.js";

const BODY = '{"paid": "17 €"}';
const ISSUED = `whsec_${btoa("the sender's own signing key")}`;

async function setUp(wanted: NewWebhook) {
  const { client, request } = await testGateway();
  const { id } = await client.create();
  const hook = await client.admin.createWebhook(id, wanted);
  const post = (headers: Record<string, string>, body = BODY) =>
    request("POST", hook.path, { token: null, headers, body });
  expect((await post({ authorization: `Bearer ${hook.secret}` })).status).toBe(401);
  expect(await client.admin.webhooks()).toEqual([{ ...hook, secret: undefined, signature: wanted.signature }]);
  return { secret: hook.secret, post };
}

test.each([undefined, ISSUED])("a Standard Webhooks signature is checked, with the secret %s", async (given) => {
  const { secret, post } = await setUp({ signature: "standard", secret: given });
  const signed = (id: string, key = given ?? secret, at = new Date()) => ({
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(at.getTime() / 1000)),
    "webhook-signature": `v1,b2xk ${new Webhook(key).sign(id, at, BODY)}`,
  });
  const first = await post(signed("one"));
  expect(first.status).toBe(202);
  expect((await post({ ...signed("one"), "idempotency-key": "unsigned" })).json).toEqual(first.json);
  expect((await post(signed("two"))).json).not.toEqual(first.json);
  const refused = [
    post(signed("three"), `${BODY} `),
    post({ ...signed("three"), "webhook-id": "four" }),
    post(signed("three", `whsec_${btoa("another key altogether")}`)),
    ...[-6, 6].map((minutes) => post(signed("three", secret, new Date(Date.now() + minutes * 60_000)))),
  ];
  for (const answer of refused) expect((await answer).status).toBe(401);
});

test("GitHub's signature is checked, and a replay under another id is no new event", async () => {
  const { secret, post } = await setUp({ signature: "github" });
  const headers = { "x-hub-signature-256": await sign(secret, BODY), "x-github-delivery": "one" };
  const first = await post(headers);
  expect(first.status).toBe(202);
  expect((await post({ ...headers, "x-github-delivery": "two" })).json).toEqual(first.json);
  expect((await post(headers, "{}")).status).toBe(401);
  expect((await post({ "x-hub-signature-256": "sha256=é" })).status).toBe(401);
});

test("a secret that can't be used is refused", async () => {
  const { client } = await testGateway();
  const { id } = await client.create();
  await expect(client.admin.createWebhook(id, { secret: ISSUED })).rejects.toThrow(/only together with a signature/);
  await expect(
    client.admin.createWebhook(id, { signature: "standard", secret: "this is not base64!" }),
  ).rejects.toThrow(/whsec_/);
});
