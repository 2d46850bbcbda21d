import axe from "axe-core";
import type { Page } from "playwright-core";
import { expect } from "vitest";

/** With SCREENSHOTS_DIR set, it also saves a picture of each view. */
async function checkAsItIs(page: Page, name: string) {
  await page.locator(".loading").first().waitFor({ state: "detached" });
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  const { width } = page.viewportSize()!;
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    const { SCREENSHOTS_DIR } = process.env;
    if (SCREENSHOTS_DIR) await page.screenshot({ path: `${SCREENSHOTS_DIR}/${width}-${name}-${colorScheme}.png` });
    // Only colours differ between the themes, and a phone has the same ones.
    if (colorScheme === "dark" && width < 800) continue;
    const options = { resultTypes: ["violations"], ...(colorScheme === "dark" && { runOnly: ["color-contrast"] }) };
    const violations: axe.Result[] = await page.evaluate(
      `axe.run(${JSON.stringify(options)}).then((r) => r.violations)`,
    );
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const found = serious.map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html).join(" ")}`);
    expect.soft(found, `${name}, ${colorScheme}`).toEqual([]);
  }
  const scrollers = page.locator("html, .scroller > section, [role=tabpanel], .dock, .top-bar, .dialog-body");
  const tooWide = await scrollers.evaluateAll(
    (all) => all.filter((each) => each.scrollWidth > each.clientWidth).length,
  );
  expect.soft(tooWide, `${name} scrolls sideways`).toBe(0);
}

/** Checks the view with axe in both themes, and with `phone` at a phone's width too. */
export async function check(page: Page, name: string, { phone = false } = {}) {
  await checkAsItIs(page, name);
  if (!phone) return;
  const size = page.viewportSize()!;
  await page.setViewportSize({ width: 375, height: 740 });
  await page.getByRole("button", { name: "Show sessions" }).waitFor();
  await checkAsItIs(page, name);
  await page.setViewportSize(size);
}
