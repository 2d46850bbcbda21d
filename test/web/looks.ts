import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Page } from "playwright-core";
import { expect } from "vitest";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");
const { CHAOS, SCREENSHOTS_DIR } = process.env;

/** With SCREENSHOTS_DIR set, it also saves a picture of the view. */
async function checkAsItIs(page: Page, name: string) {
  await page.locator(".loading").first().waitFor({ state: "detached" });
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(AXE);
  const { width } = page.viewportSize()!;
  // Only colours differ between the themes, so each size takes one of them.
  const schemes = CHAOS ? (["light", "dark"] as const) : ([width < 800 ? "dark" : "light"] as const);
  for (const colorScheme of schemes) {
    await page.emulateMedia({ colorScheme });
    if (SCREENSHOTS_DIR) await page.screenshot({ path: `${SCREENSHOTS_DIR}/${width}-${name}-${colorScheme}.png` });
    const violations = await page.evaluate(`axe.run({ resultTypes: ["violations"] }).then(({ violations }) =>
      violations.map(({ id, nodes }) => id + ": " + nodes.map(({ html }) => html).join(" ")))`);
    expect.soft(violations, `${name}, ${width}, ${colorScheme}`).toEqual([]);
  }
  const scrollers = page.locator("html, .scroller > section, [role=tabpanel], .dock, .top-bar, .dialog-body");
  const tooWide = await scrollers.evaluateAll(
    (all) => all.filter((each) => each.scrollWidth > each.clientWidth).length,
  );
  expect.soft(tooWide, `${name} scrolls sideways`).toBe(0);
}

/** Checks the view with axe, and with `phone` at a phone's width too. */
export async function check(page: Page, name: string, { phone = false } = {}) {
  await checkAsItIs(page, name);
  if (!phone) return;
  const size = page.viewportSize()!;
  await page.setViewportSize({ width: 375, height: 740 });
  await page.getByRole("button", { name: "Show sessions" }).waitFor();
  await checkAsItIs(page, name);
  await page.setViewportSize(size);
}

/** For a further state of a view that `check` has seen. It is checked only in `npm run chaos`, and for screenshots. */
export const checkInSweep: typeof check = CHAOS || SCREENSHOTS_DIR ? check : async () => {};
