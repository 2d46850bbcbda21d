import { expect, test } from "vitest";
import { staffedShop } from "../support/staffed-shop.js";
import { button, log, newPage, noChromium, rail, say, sees, signedIn } from "./browser.js";

test.skipIf(noChromium)("the customer's page waits for staff, and the admin's settles it", async () => {
  const { gateway, customer, session, refund } = await staffedShop();
  await refund("<b>order 17</b>");
  const theirs = await newPage(gateway);
  await theirs.goto(`/workspace?${new URLSearchParams({ session, token: customer.token })}`);
  await sees(log(theirs), "waiting for staff");
  await say(theirs, "Any news?");
  await expect.poll(async () => (await customer.client.messages(session)).messages.at(-1)?.queued).toBe(true);
  expect(await theirs.getByRole("button", { name: /Allow|Deny/ }).count()).toBe(0);

  const page = await signedIn(gateway);
  await sees(rail(page), "refund for auth0|123");
  await button(rail(page), "Allow…").click();
  await sees(page.getByRole("dialog"), "<b>order 17</b>");
  await button(page.getByRole("dialog"), "Allow").click();
  await sees(log(theirs), "Refunded");
  await sees(log(theirs), "You said: Any news?");
  expect(await button(rail(page), "Allow…").count()).toBe(0);
});

test.skipIf(noChromium)("the customer's page tells of a wait for an event in plain words, until it comes", async () => {
  const { gateway, customer, session, allow } = await staffedShop();
  const page = await newPage(gateway);
  await page.goto(`/workspace?${new URLSearchParams({ session, token: customer.token })}`);
  await say(page, "collect {}");
  await sees(log(page), "waiting for staff");
  await allow();
  await sees(log(page), "still under way");
  expect(await page.getByText('the event "paid"').isVisible()).toBe(false);
  await say(page, "Any news?");
  await gateway.client.admin.emit("paid", "In full");
  await sees(log(page), "You said: Any news?");
});
