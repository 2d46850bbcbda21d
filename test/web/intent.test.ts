import { existsSync, writeFileSync } from "node:fs";
import type { Locator } from "playwright-core";
import { describe, expect, test } from "vitest";
import { gate, testGateway } from "../support/gateway.js";
import { tempDir } from "../support/temp.js";
import {
  box,
  button,
  call,
  log,
  named,
  noChromium,
  obeying,
  pane,
  say,
  sees,
  signedIn,
  spoken,
  turn,
} from "./browser.js";
import { check, checkInSweep } from "./looks.js";

/** The second click of a double click, on whatever has come by then. */
async function secondClick(target: Locator) {
  await target.hover();
  await target.page().mouse.down({ clickCount: 2 });
  await target.page().mouse.up({ clickCount: 2 });
}

const write = (path: string) => ({ name: "write", args: { path, content: path } });

describe.skipIf(noChromium)("an action means what it meant when it was begun", () => {
  test("a double click allows one call, and 'always' says its scope and can be undone", async () => {
    const gateway = await testGateway({
      settings: { approve: "ask" },
      script: ({ results }) => (results.length > 0 ? "Written" : { calls: [write("a.txt"), write("b.txt")] }),
    });
    const cwd = tempDir();
    const session = await named(gateway, "twice", cwd);
    const page = await signedIn(gateway, { session });
    const card = page.getByRole("group", { name: "Approval" });
    await say(page, "Go");
    await sees(card, "a.txt");
    await button(card, "Allow").click();
    await sees(card, "b.txt");
    await card.and(page.locator(":not([aria-disabled])")).waitFor();
    await secondClick(button(card, "Allow"));
    await secondClick(button(page, "Stop"));
    await sees(card, `covers every write call, in all your sessions in ${cwd}`);
    expect((await gateway.client.get(session)).pending).toHaveLength(1);
    expect(existsSync(`${cwd}/b.txt`)).toBe(false);
    await checkInSweep(page, "always", { phone: true });

    await button(card, "Always allow").click();
    await sees(log(page), "Written");
    await button(page, "Rules").click();
    await sees(page.getByRole("dialog", { name: "What runs" }), "every write call");
    await check(page, "rules");
    await page.setViewportSize({ width: 375, height: 740 });
    await button(page, "Show sessions").click();
    await button(page, "Rules").click();
    await sees(page.getByRole("dialog", { name: "What runs" }), "every write call");
    await check(page, "rules");
    await button(page, "Remove the rule for every write call").click();
    await sees(page, "There are no rules");
    expect(await gateway.client.rules()).toEqual([]);
  });

  test.each([
    ["Question", { name: "ask", args: { question: "Which?", options: ["Allow"] } }],
    ["Approval", write("a.txt")],
  ])("a follow-up that was begun before a %s came is queued", async (name, asking) => {
    const arrives = gate();
    const gateway = await testGateway({
      settings: { approve: "ask" },
      script: (request) =>
        request.index === 0 ? { text: ["Hm.", arrives.opened], calls: [asking] } : `After ${request.lastUser}`,
    });
    const session = await named(gateway, "follow-up");
    const page = await signedIn(gateway, { session });
    await say(page, "Go");
    await sees(log(page), "Hm.");
    await box(page).fill("Then dep");
    arrives.open();
    await sees(page, "This will be queued");
    await page.keyboard.type("loy\n");
    await sees(log(page), "Queued");
    await button(page.getByRole("group", { name }), "Allow").press("Enter");
    await expect.poll(() => spoken(page)).toEqual(["Go", "Hm.", "After Go", "Then deploy", "After Then deploy"]);
  });

  test("the queue shows after 45 steps and a reload, is edited and withdrawn, and Stop holds it", async () => {
    const begin = gate();
    const gateway = await testGateway({
      script: async ({ index, lastUser }) => {
        await begin.opened;
        if (lastUser !== "Work") return `You said: ${lastUser}`;
        return index < 45 ? { calls: [{ name: "todo", args: { todos: [] } }] } : { text: "Still at it", hang: true };
      },
    });
    const session = await named(gateway, "queue");
    const notes = { name: "notes.txt", mediaType: "text/plain", data: btoa("notes") };
    for (const text of ["Work", "Never mind", "Then deploy"]) await gateway.client.send(session, { text });
    await gateway.client.send(session, { text: "Then tset", attachments: [notes] });
    begin.open();
    await expect.poll(() => gateway.model.requests.length).toBe(46);
    const page = await signedIn(gateway, { session });
    const queued = (text: string) => log(page).getByRole("article").filter({ hasText: text });
    await button(queued("Never mind"), "Withdraw").click();
    await button(queued("Then tset"), "Edit").click();
    await queued("Then tset").waitFor({ state: "detached" });
    expect(await box(page).inputValue()).toBe("Then tset");
    await box(page).fill("Then test");
    await box(page).press("Control+Enter");
    await sees(queued("Then test"), "Steering");
    await sees(queued("Then test"), "notes.txt");

    await button(page, "Stop").click();
    await sees(log(page), "The run was stopped.");
    await page.reload();
    for (const text of ["Then deploy", "Then test"]) await sees(queued(text), "Held");
    expect(gateway.model.requests).toHaveLength(46);
    await checkInSweep(page, "held", { phone: true });
    await button(queued("Then deploy"), "Send now").click();
    await expect
      .poll(async () => (await spoken(page)).slice(-3))
      .toEqual(["Then deploy", "You said: Then deploy", "Then test"]);
  });

  test("a new session takes a mode, and @ completes and attaches a file", async () => {
    const gateway = await testGateway({ script: ({ lastUser }) => `See [one](a.js:2) or \`src/b.js:1\`. ${lastUser}` });
    const cwd = tempDir();
    writeFileSync(`${cwd}/a.js`, "const first = 1;");
    const page = await signedIn(gateway);
    await page.getByLabel("Directory").fill(cwd);
    await page.getByRole("combobox", { name: "Approvals" }).selectOption("ask");
    await box(page).fill("Read @aj");
    await sees(page.getByRole("list", { name: "Files" }), "a.js");
    await checkInSweep(page, "mention", { phone: true });
    await box(page).press("Tab");
    expect(await box(page).inputValue()).toBe("Read @a.js ");
    await box(page).press("Enter");
    await sees(log(page).locator(".attachments"), "a.js");
    expect((await gateway.client.list()).sessions[0]?.approve).toBe("ask");
    expect(await page.getByRole("link", { name: "src/b.js:1" }).getAttribute("href")).toMatch(/file=src%2Fb.js$/);
    await page.getByRole("link", { name: "one", exact: true }).click();
    await sees(pane(page), "const first");
  });

  test("rows say what is running and what was cut, read as words, and unfold without ending the following", async () => {
    const tasks = [1, 2].map(() => ({ name: "task", args: { prompt: "Look around" } }));
    const gateway = await testGateway({
      script: (request) =>
        request.lastUser === "Two" && request.results.length === 0 ? { calls: tasks } : obeying(request),
    });
    const session = await named(gateway, "rows");
    const rows = (page: Parameters<typeof log>[0], tool: string) =>
      log(page).locator(".call", { has: page.getByText(tool, { exact: true }) });
    await turn(gateway, session, "Two");
    await turn(gateway, session, call("todo", { todos: [{ text: "Sweep", status: "done" }] }));
    const { pending } = await turn(gateway, session, call("ask", { question: "Which **one**?", options: ["Red"] }));
    await gateway.client.settle(session, pending[0]!.id, { answer: "Red" });
    await gateway.client.wait(session);
    const long = { name: "build.log", mediaType: "text/plain", data: btoa("line\n".repeat(9000)) };
    await gateway.client.send(session, {
      text: call("shell", { command: "echo up$((1+1)); sleep 600" }),
      attachments: [long],
    });
    const page = await signedIn(gateway, { session });
    await sees(log(page), "The model got only its start and end");
    await sees(rows(page, "shell"), "Running");
    expect(new Set(await rows(page, "sub-agent").allTextContents()).size).toBe(2);
    for (const tool of ["todo", "ask"]) await rows(page, tool).locator("summary").click();
    await rows(page, "todo").getByRole("img", { name: "Done" }).waitFor();
    await sees(rows(page, "ask").locator("strong"), "one");
    await log(page).evaluate((frame) => frame.scrollTo(0, frame.scrollHeight));
    await rows(page, "shell").locator("summary").click();
    await sees(rows(page, "shell"), "up2");
    await checkInSweep(page, "rows");
    // For 300 ms after a click, the page takes all growth for the row's unfolding and does not follow it.
    await page.waitForTimeout(350);

    await gateway.client.cancel(session);
    await turn(gateway, session, "Go on");
    await turn(gateway, session, call("shell", { command: "yes $(printf %0300d 0) | head -300" }));
    await sees(log(page), "Output cut");
    await expect
      .poll(() => log(page).evaluate((frame) => frame.scrollHeight - frame.scrollTop - frame.clientHeight))
      .toBeLessThan(2);
  });
});
