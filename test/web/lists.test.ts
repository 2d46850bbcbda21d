import { randomUUID } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { testGateway } from "../support/gateway.js";
import { openTestHost } from "../support/host.js";
import {
  box,
  button,
  call,
  named,
  newPage,
  noChromium,
  obeying,
  rail,
  sees,
  setHidden,
  signedIn,
  turn,
} from "./browser.js";
import { checkInSweep } from "./looks.js";

const said = (text: string) => ({ type: "said", text, source: { kind: "person" } }) as const;

describe.skipIf(noChromium)("lists and search", () => {
  test("search finds every session, page by page, with the word marked, and has a shortcut", async () => {
    const gateway = await testGateway();
    for (let n = 0; n < 34; n++) {
      await gateway.host.record(await named(gateway, `old ${n}`), [said(`${"filler ".repeat(30)}an Áubergine`)]);
    }
    await gateway.host.record(
      await named(gateway, "busy"),
      Array.from({ length: 60 }, () => said("aubergine")),
    );
    await gateway.client.schedule("busy", { prompt: "Check", cron: "0 9 * * 1-5", timeZone: "UTC" });
    const page = await signedIn(gateway);
    const titles = () => rail(page).locator(".row-title").allTextContents();
    await page.getByRole("tab", { name: "Schedules" }).click();
    await sees(rail(page), "At 09:00, Monday through Friday (UTC)");
    await box(page).press("Control+k");
    await page.locator("[type=search]:focus").waitFor();
    await page.keyboard.type("aubergine");
    await button(page, "Show more results").click();
    await expect.poll(titles).toEqual(["busy", ...Array.from({ length: 34 }, (_, n) => `old ${33 - n}`)]);
    expect(await rail(page).locator(".snippet mark", { hasText: "Áubergine" }).count()).toBe(34);
    await checkInSweep(page, "search");

    await page.setViewportSize({ width: 375, height: 740 });
    await button(page, "Show sessions").waitFor();
    await box(page).press("Control+k");
    await page.locator("[type=search]:focus").fill("aubergine");
    await rail(page).locator("mark").first().waitFor();
    await checkInSweep(page, "search");
  });

  test("300 sessions that another process adds all show, and the oldest goes when it is deleted", async () => {
    const gateway = await testGateway();
    const oldest = await named(gateway, "oldest");
    const page = await signedIn(gateway);
    await sees(rail(page), "oldest");
    const other = await openTestHost({ settings: gateway.settings, models: [gateway.model] });
    onTestFinished(() => other.close({ drainMs: 0 }));
    const sessions = other.sessions("admin");
    const add = (length: number) => Promise.all(Array.from({ length }, () => sessions.create({ name: randomUUID() })));
    const rows = () => rail(page).locator(".session-row").count();
    // A tab that comes back reads the list again, and more than a page of newer sessions must not push its rows out.
    await setHidden(page, true);
    await add(60);
    await setHidden(page, false);
    await expect.poll(rows).toBe(61);
    await add(240);
    await expect.poll(rows).toBe(301);
    await sessions.delete(oldest);
    await expect.poll(rows).toBe(300);
  });

  test("the title counts sessions that wait, past the first page too, and a hidden tab gives a notice", async () => {
    const gateway = await testGateway({ script: obeying });
    const ask = async (name: string) => turn(gateway, await named(gateway, name), call("ask", { question: "Which?" }));
    await ask("long ago");
    for (let n = 0; n < 50; n++) await named(gateway, `session ${n}`);
    const page = await newPage(gateway);
    await page.clock.install();
    await page.addInitScript(`window.notices = [];
      window.Notification = class {
        static permission = "default";
        static requestPermission = async () => (Notification.permission = "granted");
        constructor(title) { notices.push(title); }
      };`);
    await page.goto(`/workspace?token=${gateway.token}`);
    await sees(rail(page), "long ago");
    await button(page, "Notify me when a session waits").click();
    await expect.poll(() => page.title()).toBe("(1) New session · Perdure");
    await setHidden(page, true);
    await ask("just now");
    await page.clock.fastForward(10_000);
    await expect.poll(() => page.title()).toBe("(2) New session · Perdure");
    expect(await page.evaluate("notices")).toEqual(["just now"]);
  });
});
