import { defineAgent, defineTool } from "perdure";
import { z } from "zod";

// Put your shop's API here. A call that is repeated after a crash has the same key.
const shop = async (action, key) => console.log(`shop: ${action} (${key})`);

const refund = defineTool({
  name: "refund",
  description: "Refunds an order, and waits until the bank has paid.",
  input: z.object({ order: z.number().int(), amount: z.number().positive() }),
  afterCrash: "rerun",
  async run({ order, amount }, call) {
    await call.step("pay", (key) => shop(`pay ${amount} for ${order}`, key));
    await call.step("restock", (key) => shop(`restock ${order}`, key));
    await call.step("mail", (key) => shop(`mail ${call.context.customer}`, key), { afterCrash: "report" });
    const paid = await call.waitFor(`paid:${order}`, { timeoutMs: 2 * 86_400_000 });
    return paid === undefined ? "The bank has not confirmed it in two days." : `Order ${order} is refunded.`;
  },
});

const billing = defineAgent({
  name: "billing",
  description: "The specialist for refunds.",
  instructions: "You handle a shop's refunds.",
  tools: [refund],
  context: ({ owner }) => ({ customer: owner }),
  beforeTool: ({ input }) => (input.amount > 100 ? { ask: "operator" } : undefined),
});

const support = defineAgent({
  name: "support",
  instructions: "You support a shop's customers. Hand refunds to billing.",
  tools: [billing],
  output: z.object({ resolved: z.boolean() }),
});

export default [support];
