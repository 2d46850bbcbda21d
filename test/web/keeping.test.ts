import { writeFileSync } from "node:fs";
import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { testGateway } from "../support/gateway.js";
import { tempDir } from "../support/temp.js";
import {
  box,
  button,
  call,
  heading,
  log,
  named,
  newPage,
  noChromium,
  obeying,
  param,
  rail,
  say,
  sees,
  signedIn,
  turn,
} from "./browser.js";

async function attach(page: Page, name: string, bytes: number) {
  const path = `${tempDir()}/${name}`;
  writeFileSync(path, Buffer.alloc(bytes));
  await page.locator("input[type=file]").setInputFiles(path);
}

const storedFiles = (page: Page) =>
  page.evaluate(
    () =>
      new Promise((resolve) => {
        const opening = indexedDB.open("keyval-store");
        opening.onsuccess = () => {
          const counting = opening.result.transaction("keyval").objectStore("keyval").count();
          counting.onsuccess = () => resolve(counting.result);
        };
      }),
  );

describe.skipIf(noChromium)("what the browser keeps", () => {
  test("belongs to one owner, who is named, and no tab passes to another unasked", async () => {
    const gateway = await testGateway();
    const ada = await gateway.owner("ada");
    const hers = await newPage(gateway);
    await hers.goto(`/workspace?token=${ada.token}`);
    await sees(rail(hers), "Signed in as ada");
    await hers.route("**/v1/sessions", (route) => route.abort());
    await say(hers, "Her unsent message");
    await sees(log(hers), "Sending…");
    await hers.getByRole("link", { name: "New session" }).click();
    await box(hers).fill("Her draft");

    const admins = await hers.context().newPage();
    await admins.goto(`/workspace?token=${gateway.token}`);
    await sees(rail(admins), "Signed in as admin");
    expect(await box(admins).inputValue()).toBe("");
    await box(admins).fill("The admin's draft");

    await gateway.client.admin.revokeToken("ada");
    await sees(hers, "unknown or was revoked");
    await hers.reload();
    await button(hers, "Continue as admin").waitFor();
    await hers.unrouteAll();
    await hers.getByLabel("Token").fill((await gateway.owner("ada")).token);
    await hers.keyboard.press("Enter");
    await sees(rail(hers), "Her unsent message");
    expect(await box(hers).inputValue()).toBe("Her draft");
    expect((await gateway.client.list()).sessions).toEqual([]);

    await button(admins, "Sign out").click();
    for (const tab of [admins, hers]) await heading(tab, "Sign in");
    const left = await admins.evaluate(() => JSON.stringify(localStorage));
    expect(left).not.toMatch(/admin|token/);
  });

  test("an earlier release's draft goes to the owner of its token", async () => {
    const gateway = await testGateway();
    const page = await newPage(gateway);
    await page.goto("/healthz");
    await page.evaluate((token) => {
      localStorage.setItem("perdure.token", token);
      localStorage.setItem("perdure.draft.new", "From before");
    }, gateway.token);
    await page.goto("/workspace");
    expect(await box(page).inputValue()).toBe("From before");
  });

  test("a file is refused when attached, and a directory, a message with 5 MB and an answer outlast a reload", async () => {
    const gateway = await testGateway({
      script: obeying,
      settings: { limits: { attachmentBytes: 6e6, requestBytes: 12e6 } },
    });
    const cwd = tempDir();
    const page = await signedIn(gateway);
    await page.getByLabel("Directory").fill(cwd);
    await box(page).fill("With a file");
    await attach(page, "huge.zip", 6.1e6);
    await sees(page, "huge.zip was not attached: it is 6.1 MB, and a file may have at most 6.0 MB");
    await attach(page, "big.zip", 5e6);
    await attach(page, "second.zip", 4.1e6);
    await sees(page, /second.zip was not attached.*9.0 MB together/);
    await expect.poll(() => storedFiles(page)).toBe(1);
    await page.reload();
    expect(await page.getByLabel("Directory").inputValue()).toBe(cwd);

    await page.route("**/v1/sessions", (route) => route.abort());
    await box(page).press("Enter");
    await sees(log(page), "Sending…");
    await page.reload();
    await sees(log(page), "With a file");
    await page.unrouteAll();
    await sees(log(page), "You said: With a file");
    const session = param(page, "session")!;
    expect((await gateway.client.messages(session)).messages[0]?.attachments).toMatchObject([
      { name: "big.zip", bytes: 5e6 },
    ]);
    await expect.poll(() => storedFiles(page)).toBe(0);

    await turn(gateway, session, call("ask", { question: "Which colour?" }));
    const answer = page.getByRole("textbox", { name: "Answer" });
    await answer.fill("A deep gr");
    await page.reload();
    expect(await answer.inputValue()).toBe("A deep gr");
    await gateway.client.cancel(session);
    await expect.poll(() => box(page).inputValue()).toBe("A deep gr");
  });

  test("a failure that says the gateway is away goes when it is back", async () => {
    const gateway = await testGateway();
    const page = await signedIn(gateway, { session: await named(gateway, "away") });
    await sees(page, "Nothing has been said yet");
    await gateway.stop();
    await sees(page, "Reconnecting");
    await page.getByRole("combobox", { name: "Approvals" }).selectOption("ask");
    await button(page, "Dismiss").waitFor();
    await gateway.restart();
    await button(page, "Dismiss").waitFor({ state: "detached" });
  });
});
