import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { SMALL } from "../hosted/support.js";
import { agent, feature, honest, repository } from "../project/support.js";
import { testGateway } from "../support/gateway.js";
import { staffedShop } from "../support/staffed-shop.js";
import { tempDir } from "../support/temp.js";
import { box, button, log, newPage, noChromium, pane, rail, say, sees, signedIn } from "./browser.js";
import { check, checkInSweep } from "./looks.js";

describe.skipIf(noChromium)("commands, agents, operators and projects", () => {
  test("the page completes and expands a project's commands, and has its own", async () => {
    const cwd = tempDir();
    mkdirSync(join(cwd, ".claude/commands"), { recursive: true });
    writeFileSync(join(cwd, ".claude/commands/review.md"), "Review $1 closely");
    const gateway = await testGateway();
    const page = await signedIn(gateway);
    await page.getByLabel("Directory").fill(cwd);
    await box(page).fill("/re");
    await sees(page.getByRole("list", { name: "Commands" }), "Review $1 closely");
    await box(page).press("Tab");
    await box(page).pressSequentially("main");
    await box(page).press("Enter");
    await sees(log(page), "You said: Review main closely");
    await say(page, "/cost");
    await sees(page, /This session has (cost|used)/);
    await say(page, "/apply");
    await sees(page.getByRole("dialog", { name: "Apply this fork" }), /no fork|not a fork/);
    await button(page, "Cancel").click();
    for (const [command, tab] of [
      ["/diff", "Changes"],
      ["/jobs", "Shell"],
    ] as const) {
      await say(page, command);
      await pane(page).getByRole("tab", { name: tab, selected: true }).waitFor();
    }
    expect(gateway.model.requests).toHaveLength(1);
  });

  test("a hosted agent is chosen, and its calls are read and approved", async () => {
    const gateway = await testGateway({
      settings: { approve: "ask", hostedAgents: { small: { ...SMALL, env: {}, keys: [] } } },
    });
    const cwd = tempDir();
    writeFileSync(`${cwd}/a.txt`, "old");
    const page = await signedIn(gateway);
    const model = page.getByRole("combobox", { name: "Model" });
    await model.waitFor();
    await page.getByLabel("Directory").fill(cwd);
    await page.getByRole("combobox", { name: "Agent" }).selectOption("small");
    await model.waitFor({ state: "detached" });
    await say(page, "!unasked echo up$((1+1))\n!edit a.txt\n!nested true");
    const card = page.getByRole("group", { name: "Approval" });
    await sees(card.locator(".line.added"), "new");
    await button(card, "Allow").press("Enter");
    await sees(card, "wants to use one of its own tools");
    const row = (text: string) => log(page).locator(".call", { hasText: text });
    await row("Not asked").locator("summary").click();
    await sees(row("Not asked"), "up2");
    await sees(row("other"), "A call");
    expect(readFileSync(`${cwd}/a.txt`, "utf8")).toBe("new");
    expect(await model.or(page.getByRole("button", { name: "Context and cost" })).count()).toBe(0);
    await checkInSweep(page, "hosted", { phone: true });
  });

  test("the customer's page waits for staff, and the admin's settles it", async () => {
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
    await expect.poll(() => page.title()).toBe("(1) New session · Perdure");
    await check(page, "operator");
    await page.setViewportSize({ width: 375, height: 740 });
    await button(page, "Show sessions").click();
    await button(rail(page), "Allow…").click();
    await sees(page.getByRole("dialog", { name: "Allow refund for auth0|123?" }), "<b>order 17</b>");
    await check(page, "operator");
    await button(page.getByRole("dialog"), "Allow").click();
    await sees(log(theirs), "Refunded");
    await sees(log(theirs), "You said: Any news?");
    expect(await button(rail(page), "Allow…").count()).toBe(0);
  });

  test("the customer's page tells of a wait for an event in plain words, until it comes", async () => {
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

  test("a project is started, paused, given a note and resumed from the page", async () => {
    const repo = repository(tempDir());
    repo.commit({ "feature_list.json": [feature("a")] });
    const script = agent((turn) => (turn.text.includes("<b>Use tabs</b>") ? honest(turn) : { hang: true }));
    const page = await signedIn(await testGateway({ script }));
    const press = (name: string) => page.getByRole("button", { name, exact: true }).click();
    await page.getByRole("tab", { name: "Projects" }).click();
    await press("Start a project");
    await page.getByLabel("Directory on the gateway's machine").fill(repo.directory);
    await checkInSweep(page, "start-project");
    await press("Start");
    await press("Pause");
    await sees(page, "The run was interrupted.");
    await press("Leave a note");
    await page.getByRole("textbox", { name: "Note", exact: true }).fill("<b>Use tabs</b>");
    await page.reload();
    await press("Leave a note");
    await press("Save");
    await sees(page, "Note for the next session: <b>Use tabs</b>");
    await press("Resume");
    await sees(page, "All passing");
    expect(repo.subjects()).toEqual(["Start", "Feature a: Make a"]);
  });
});
