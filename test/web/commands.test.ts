import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { testGateway } from "../support/gateway.js";
import { tempDir } from "../support/temp.js";
import { box, log, noChromium, pane, say, sees, signedIn } from "./browser.js";

test.skipIf(noChromium)("the page completes and expands a project's commands, and has its own", async () => {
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
  await sees(page, /no fork|not a fork/);
  for (const [command, tab] of [
    ["/diff", "Changes"],
    ["/jobs", "Shell"],
  ] as const) {
    await say(page, command);
    await pane(page).getByRole("tab", { name: tab, selected: true }).waitFor();
  }
  expect(gateway.model.requests).toHaveLength(1);
});
