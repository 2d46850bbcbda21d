import { expect, test } from "vitest";
import { createCli } from "../support/cli.js";
import { missing } from "../support/programs.js";
import { staffedShop } from "../support/staffed-shop.js";
import { openTerminal } from "./terminal.js";

test.skipIf(missing("tmux"))(
  "the chat waits for staff and then for an event, and a typed yes settles neither",
  async () => {
    const { gateway, allow } = await staffedShop();
    const terminal = openTerminal(createCli({ PERDURE_URL: gateway.url, PERDURE_TOKEN: gateway.token }));
    await terminal.idle();
    terminal.enter("collect {}");
    await terminal.shows("waiting for staff");
    terminal.enter("yes");
    const { id } = (await gateway.client.list()).sessions[0]!;
    await expect.poll(async () => (await gateway.client.messages(id)).messages.at(-1)?.queued).toBe(true);
    await allow();
    await terminal.shows('the event "paid"');
    await gateway.client.admin.emit("paid", "In full");
    // Enter steers, so the model gets the message with the call's result.
    await expect
      .poll(() => gateway.model.requests.at(-1))
      .toMatchObject({ results: [expect.stringContaining("In full")], lastUser: "yes" });
    await terminal.shows("In full");
  },
);
