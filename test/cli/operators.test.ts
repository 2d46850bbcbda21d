import { expect, test } from "vitest";
import { createCli } from "../support/cli.js";
import { staffedShop } from "../support/staffed-shop.js";

test("the operator lists and settles in the CLI, and an owner can do neither by any route", async () => {
  const { gateway, customer, session, refund } = await staffedShop();
  const id = await refund("\u001b[2Jorder 17");
  const { token } = customer;
  const approval = { type: "mcp_approval_response", approval_request_id: `mcpr_${id}`, approve: true };
  for (const [method, path, body] of [
    ["GET", "/v1/approvals"],
    ["POST", `/v1/approvals/${session}/${id}`, { allow: true }],
    ["POST", `/v1/sessions/${session}/pending/${id}`, { allow: true }],
    [
      "POST",
      "/v1/responses",
      { conversation: session.replace("session-", "conv_").replaceAll("-", ""), input: [approval] },
    ],
  ] as const)
    expect((await gateway.request(method, path, { token, body })).status, path).toBe(403);

  const cli = createCli({ PERDURE_URL: gateway.url, PERDURE_TOKEN: gateway.token });
  const { stdout } = await cli.run(["approvals"]);
  expect(stdout).toMatch(/refund, for auth0\|123 in ticket.*order 17/s);
  expect(stdout).not.toContain("\u001b");
  const deny = /perdure (deny .* --reason)/.exec(stdout)![1]!.split(" ");
  expect((await cli.run([...deny, "Too old."])).stdout).toContain("Denied refund for auth0|123.");
  expect((await customer.client.wait(session)).text).toContain("Too old.");

  await cli.json(["approve", "ticket", await refund("order 18")]);
  expect((await customer.client.wait(session)).text).toBe("Refunded order 18");
});

test("run --json has the run's usage and output", async () => {
  const { gateway } = await staffedShop();
  const { id } = await gateway.client.create({ agent: "triage" });
  const cli = createCli({ PERDURE_URL: gateway.url, PERDURE_TOKEN: gateway.token });
  const { output, usage } = await cli.json(["run", "-s", id, 'result {"urgent":true}']);
  expect([output, usage.input > 0, usage.cost]).toEqual([{ urgent: true }, true, 0]);
});
