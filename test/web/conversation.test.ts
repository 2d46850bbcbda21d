import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { noBubblewrap } from "../../src/workspace/fixture.suite.js";
import { gate, testGateway } from "../support/gateway.js";
import { tempDir } from "../support/temp.js";
import {
  box,
  button,
  call,
  heading,
  log,
  named,
  noChromium,
  obeying,
  onStep,
  PIXEL,
  pane,
  param,
  rail,
  say,
  sees,
  setHidden,
  signedIn,
  spoken,
  turn,
} from "./browser.js";
import { check } from "./looks.js";

describe.skipIf(noChromium)("the conversation", () => {
  test("shows an outage's cause and next try after a reload too, and why a run gave no answer", async () => {
    const busy = { error: { status: 529, message: "Overloaded", retryAfter: 600 } };
    const gateway = await testGateway({ script: ({ lastUser }) => (lastUser === "One" ? "" : busy) });
    // Its tries take seconds, which pass meanwhile.
    await gateway.client.send(await named(gateway, "empty"), { text: "One" });
    const page = await signedIn(gateway, { session: await named(gateway, "down") });
    await say(page, "Two");
    await sees(log(page), "Overloaded. Trying again at");
    await page.reload();
    await sees(log(page), "Overloaded. Trying again at");
    await button(page, "Stop").click();
    await sees(log(page), "The run was stopped.");
    await rail(page).getByRole("link", { name: "empty" }).click();
    await sees(log(page), "empty reply. (4 tries)");
  });

  test("streams to several tabs, and can be steered, queued behind and stopped", async () => {
    const rest = gate();
    const gateway = await testGateway({
      script: ({ lastUser }) => {
        if (lastUser === "Count")
          return {
            text: ["One, **two**", rest.opened, ", three.\n```js\nconst a = 1;\n```"],
            calls: [{ name: "todo", args: { todos: [] } }],
          };
        return lastUser === "Hang" ? { text: "Hanging.", hang: true } : `You said: ${lastUser}`;
      },
    });
    const session = await named(gateway, "shared");
    const page = await signedIn(gateway, { session });
    await say(page, "Count");
    await log(page).locator("strong", { hasText: "two" }).waitFor();
    await sees(rail(page), "Running");

    // Three tabs with two streams each would use up the browser's connections.
    const [second, third] = [await page.context().newPage(), await page.context().newPage()];
    for (const tab of [second, third]) {
      await tab.goto("/workspace");
      await sees(log(tab), "One, two");
    }
    await box(second).fill("Afterwards");
    await button(second, "Queue").click();
    await sees(log(page), "Queued");
    await box(third).fill("Sooner");
    await button(third, "Steer").click();
    await sees(log(page), "Sooner");
    rest.open();
    const all = [
      "Count",
      "One, two, three.\nconst a = 1;",
      "Sooner",
      "You said: Sooner",
      "Afterwards",
      "You said: Afterwards",
    ];
    for (const tab of [page, second, third]) await expect.poll(() => spoken(tab)).toEqual(all);
    await log(page).locator(".hljs-keyword", { hasText: "const" }).waitFor();

    // The first tab was reading the list's changes for all three.
    await page.close();
    await say(second, "Hang");
    await sees(log(third), "Hanging");
    await setHidden(second, true);
    await button(third, "Stop").click();
    await sees(log(third), "The run was stopped.");
    expect(await log(second).textContent()).not.toContain("stopped");
    await setHidden(second, false);
    await sees(log(second), "The run was stopped.");
    expect(await spoken(second)).toEqual(await spoken(third));
    await gateway.client.sleep(session);
    for (const tab of [second, third]) await sees(rail(tab), "Asleep");
    await gateway.client.delete(session);
    await sees(third, "This session does not exist");
  });

  test("a restart in the middle of a reply is shown, and nothing is lost or doubled", async () => {
    const gateway = await testGateway({
      script: ({ index, lastUser }) =>
        index === 0 ? { text: "The first half.", hang: true } : `Answer to ${lastUser}`,
    });
    const page = await signedIn(gateway);
    await say(page, "one");
    await sees(log(page), "The first half");
    await gateway.stop();
    await sees(page, "Reconnecting");
    await say(page, "two");
    await sees(log(page), "Sending…");
    await gateway.restart();
    await expect.poll(() => spoken(page)).toEqual(["one", "Answer to one", "two", "Answer to two"]);
    await page.getByText("Reconnecting").waitFor({ state: "detached" });

    // One is stored but never acknowledged, and the next is still waiting behind it at the reload.
    await page.route("**/messages", (route) => void route.fetch());
    await say(page, "three");
    await sees(log(page), "Answer to three");
    await say(page, "four");
    await page.unrouteAll({ behavior: "ignoreErrors" });
    await page.reload();
    const said = ["one", "two", "three", "four"].flatMap((text) => [text, `Answer to ${text}`]);
    await expect.poll(() => spoken(page)).toEqual(said);
  });

  test("approvals and questions are settled in cards, by keyboard too", async () => {
    const gateway = await testGateway({ script: obeying, settings: { approve: "ask" } });
    const cwd = tempDir();
    const page = await signedIn(gateway, { session: await named(gateway, "careful", cwd) });
    const card = page.getByRole("group", { name: "Approval" });
    await say(page, call("shell", { command: "echo no\u202e >> out.txt" }));
    await sees(card, "echo no<U+202E> >> out.txt");
    await sees(rail(page), "Waiting for you");
    await button(card, "Deny").press("Enter");
    await sees(log(page), "Denied");

    await page.keyboard.type(`${call("shell", { command: "echo yes | tee -a out.txt" })}\n`);
    await sees(card, "echo yes");
    for (const key of ["Shift+Tab", "Shift+Tab", "Shift+Tab", "Enter"]) await page.keyboard.press(key);
    await sees(log(page), "Result: yes");
    expect(readFileSync(`${cwd}/out.txt`, "utf8")).toBe("yes\n");

    await say(page, call("write", { path: "out.txt", content: "other" }));
    await sees(card.locator(".line.removed"), "yes");
    await sees(card.locator(".line.added"), "other");
    await button(card, "Deny").press("Enter");
    await card.waitFor({ state: "detached" });

    await say(page, call("ask", { question: "Which colour?", options: ["Red", "Green"] }));
    await button(page.getByRole("group", { name: "Question" }), "Green").press("Enter");
    await sees(log(page), /^Result: .*Green/);

    const mode = page.getByRole("combobox", { name: "Approvals" });
    await mode.selectOption("plan");
    await expect.poll(() => mode.inputValue()).toBe("plan");
    await say(page, call("present_plan", { plan: "1. Write **it**" }));
    const plan = page.getByRole("group", { name: "Plan" });
    await sees(plan.locator("li strong"), "it");
    await check(page, "plan", { phone: true });
    await button(page, "Go to the latest message").waitFor({ state: "detached" });
    await button(plan, "Accept").click();
    await expect.poll(() => mode.inputValue()).toBe("ask");
  });

  test("a step can be forked, applied, rewound to with a preview, and undone", async () => {
    const gateway = await testGateway({ script: obeying });
    const cwd = tempDir();
    const session = await named(gateway, "trunk", cwd);
    const onDisk = (name: string) => readFileSync(`${cwd}/${name}`, "utf8");
    await turn(gateway, session, call("write", { path: "a.txt", content: "early" }));
    await turn(gateway, session, "Midway");
    await turn(gateway, session, call("write", { path: "a.txt", content: "late" }));
    const page = await signedIn(gateway, { session, file: "a.txt" });
    const dialog = page.getByRole("dialog");

    await onStep(page, "You said: Midway", "Rewind to here");
    await sees(dialog, "1 file would change");
    await expect.poll(() => dialog.locator(".line").allTextContents()).toEqual(["1−late", "1+early"]);
    expect(onDisk("a.txt")).toBe("late");
    await button(dialog, "Rewind").click();
    await sees(pane(page), "early");
    await expect.poll(async () => (await spoken(page)).at(-1)).toBe("You said: Midway");
    await button(page, "Undo").click();
    await sees(log(page), '"late"');
    await sees(pane(page), "late");

    await onStep(page, "You said: Midway", "Fork from here");
    await dialog.getByRole("textbox").fill("branch");
    await button(dialog, "Fork").click();
    await heading(page, "branch");
    await sees(pane(page), "early");
    expect((await gateway.client.get(param(page, "session")!)).parent?.id).toBe(session);
    await expect.poll(() => rail(page).locator(".row-title").allTextContents()).toEqual(["trunk", "branch"]);

    await say(page, call("write", { path: "b.txt", content: "from the fork" }));
    await page.getByRole("tab", { name: "Forks" }).click();
    await sees(pane(page).locator(".split"), "from the fork");
    await sees(log(page), /Result: .*b\.txt/);
    await button(page, "Apply…").click();
    await button(dialog, "Apply").click();
    await sees(page, "Applied 1 file");
    expect([onDisk("a.txt"), onDisk("b.txt")]).toEqual(["late", "from the fork"]);
  });

  test("HTML from a model, a tool, a file or a name stays text, and no image is fetched", async () => {
    const html = '<img src="/injected" onerror="window.ran = 1"><script>window.ran = 1</script>';
    const markdown = `${html}\n\n![chart](/injected.png) ![](http://localhost/injected) [click](javascript:window.ran=1)`;
    const gateway = await testGateway({
      script: ({ results }) =>
        results.length > 0 ? markdown : { calls: [{ name: "read", args: { path: "x.html" } }] },
    });
    const cwd = tempDir();
    writeFileSync(`${cwd}/x.html`, html);
    const page = await signedIn(gateway, { session: await named(gateway, html, cwd), file: "x.html" });
    const requests: string[] = [];
    page.on("request", (request) => requests.push(request.url()));
    await say(page, html);
    await sees(log(page), "Image: chart");
    await log(page).getByText("read", { exact: true }).click();
    for (const place of [".bubble", ".markdown", ".call .code", ".source", ".row-title", "h1"]) {
      await sees(page.locator(place), html);
    }
    expect(await page.locator("#root :is(script, img:not([src*='/assets/']), a[href^=javascript])").count()).toBe(0);
    expect(await page.evaluate("window.ran")).toBeUndefined();
    expect(requests.filter((url) => url.includes("injected"))).toEqual([]);
  });

  test("shows attachments, pins, sub-agents, jobs, the model, and marks for sleep and compaction", async () => {
    const gateway = await testGateway({ script: obeying, settings: { limits: { messageBytes: 200 } } });
    const session = await named(gateway, "busy");
    await turn(gateway, session, call("task", { prompt: "Look around" }));
    await gateway.client.sleep(session);
    await turn(
      gateway,
      session,
      call("job", { action: "start", name: "web", kind: "service", command: "echo up$((1+1)); sleep 600" }),
    );
    const page = await signedIn(gateway, { session, file: "" });
    await sees(log(page), "Slept, and woke here");
    await page.getByRole("tab", { name: "Shell" }).click();
    await pane(page).getByText("web", { exact: true }).click();
    await sees(pane(page), "up2");

    await page.locator("input[type=file]").setInputFiles([
      { name: "dot.png", mimeType: "image/png", buffer: Buffer.from(PIXEL, "base64") },
      { name: "page.html", mimeType: "text/html", buffer: Buffer.from("<b>hi</b>") },
    ]);
    await sees(page, "page.html");
    await say(page, "x".repeat(201));
    await sees(log(page), "Not sent.");
    await button(page, "Edit").click();
    expect(await box(page).inputValue()).toBe("x".repeat(201));
    await say(page, "Two files");
    await expect.poll(() => page.getByAltText("dot.png").evaluate((img: HTMLImageElement) => img.naturalWidth)).toBe(1);
    const [saved] = await Promise.all([
      page.waitForEvent("download"),
      log(page).getByText("page.html", { exact: true }).click(),
    ]);
    expect(readFileSync(await saved.path(), "utf8")).toBe("<b>hi</b>");

    await onStep(page, "You said: Two files", "Pin");
    await sees(log(page), "Pinned");
    await page.getByRole("button", { name: "Context and cost" }).click();
    await button(page, "Compact now").click();
    await sees(log(page), "Compacted here");
    await page.getByRole("combobox", { name: "Model" }).selectOption("offline");
    await expect.poll(async () => (await gateway.client.get(session)).model).toBe("offline");

    await log(page).getByText("sub-agent", { exact: true }).click();
    await page.getByRole("link", { name: "Open the sub-agent" }).click();
    await page.getByRole("link", { name: "Back to the parent" }).click();
    await heading(page, "busy");
  });

  test("a session of 10,000 turns opens with one page, and loads older ones in place", async () => {
    const gateway = await testGateway();
    const session = await named(gateway, "long");
    const usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 };
    const turns = Array.from({ length: 10_000 }, (_, n) => [
      { type: "said" as const, text: `Q${n}`, source: { kind: "person" as const } },
      {
        type: "reply" as const,
        model: "offline",
        parts: [{ type: "text" as const, text: `A${n}` }],
        finish: "stop" as const,
        usage,
      },
    ]);
    await gateway.host.record(session, turns.flat());
    const newest = (count: number) => turns.flatMap((_, n) => [`Q${n}`, `A${n}`]).slice(-count);
    const page = await signedIn(gateway, { session });
    const top = async (text: string) => (await log(page).getByText(text).boundingBox())!.y;
    await expect.poll(() => spoken(page)).toEqual(newest(40));
    expect(await top("A9999")).toBeLessThan(800);

    const release = gate();
    await page.route("**/messages?*", (route) => release.opened.then(() => route.continue()));
    await log(page).evaluate((frame) => frame.scrollTo(0, 0));
    const place = await top("Q9980");
    release.open();
    await expect.poll(() => spoken(page)).toEqual(newest(80));
    expect(Math.abs((await top("Q9980")) - place)).toBeLessThan(2);
  });
});

test.skipIf(noChromium || noBubblewrap)("the first approval offers to stop asking inside the sandbox", async () => {
  const gateway = await testGateway({ script: obeying, settings: { approve: "ask", sandbox: "bubblewrap" } });
  const page = await signedIn(gateway, { session: await named(gateway, "modes", tempDir()) });
  await say(page, 'shell {"command":"echo one"}');
  await sees(page, "with an open network");
  await button(page, "Stop asking inside the sandbox").press("Enter");
  await sees(log(page), "Result: one");
  await say(page, 'shell {"command":"echo two"}');
  await sees(log(page), "Result: two");
  await say(page, 'shell {"command":"echo three","host":true}');
  await sees(page, "This runs outside the sandbox");
  expect(await page.getByRole("group", { name: "Approval" }).getByRole("button").allTextContents()).toEqual([
    "Allow",
    "Deny",
  ]);
});
