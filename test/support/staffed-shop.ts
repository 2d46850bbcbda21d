import { z } from "zod";
import { defineAgent } from "../../src/index.js";
import { testGateway } from "./gateway.js";
import { obedient, tool } from "./runtime.js";

/** A gateway whose agent refunds only with the operator's approval, and a customer whose refund waits for it. */
export async function staffedShop() {
  const tools = [
    tool("refund", ({ note }) => `Refunded ${note}`),
    tool("collect", (_, call) => call.waitFor("paid"), { afterCrash: "rerun" }),
  ];
  const support = defineAgent({ name: "support", tools, beforeTool: () => ({ ask: "operator" }) });
  const triage = defineAgent({ name: "triage", output: z.object({ urgent: z.boolean() }) });
  const gateway = await testGateway({ agents: [support, triage], script: obedient });
  const customer = await gateway.owner("auth0|123");
  const { id: session } = await customer.client.create({ name: "ticket" });
  async function refund(note: string) {
    const { seq } = await customer.client.send(session, { text: `refund ${JSON.stringify({ note })}` });
    return (await customer.client.wait(session, { input: seq })).pending[0]!.id;
  }
  async function allow() {
    const [waiting] = await gateway.client.admin.approvals();
    await gateway.client.admin.settleApproval(waiting!.session, waiting!.id, { allow: true });
    await (waiting!.session === session ? customer : gateway).client.wait(waiting!.session);
  }
  return { allow, gateway, customer, session, refund };
}
