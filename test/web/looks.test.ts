import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { button, heading, log, newPage, noChromium, pane, rail, sees } from "./browser.js";
import { check, checkInSweep } from "./looks.js";
import { showcase } from "./showcase.js";

const tab = (page: Page, name: string) => page.getByRole("tab", { name }).click();

describe.skipIf(noChromium)("axe finds no violation and nothing overflows", () => {
  test("at desktop and phone width", async () => {
    const { gateway, main, question } = await showcase();
    const page = await newPage(gateway, { viewport: { width: 1360, height: 960 } });
    await page.goto("/workspace");
    await heading(page, "Sign in");
    await check(page, "sign-in");

    await page.goto(`/workspace?token=${gateway.token}`);
    await page.getByRole("combobox", { name: "Model" }).waitFor();
    await tab(page, "Schedules");
    await check(page, "new");

    await tab(page, "Projects");
    await rail(page).getByRole("link", { name: "invoices" }).click();
    await page.getByRole("img", { name: "from 0 of 4 features passing to 3 of 5" }).waitFor();
    await sees(page, "$4.20");
    await check(page, "project");
    await page.getByRole("combobox", { name: "Show" }).selectOption("reviewed");
    const commit = await page.getByRole("link", { name: "Commit" }).getAttribute("href");
    expect(commit).toBe(`https://git.example/invoices/commit/${"3f3c9ab".padEnd(40, "0")}`);
    await page.getByRole("link", { name: "Session", exact: true }).click();

    await tab(page, "Sessions");
    await button(page, "Files and changes").click();
    await tab(page, "Changes");
    await sees(pane(page), "2 files changed");
    await button(page, "Allow").waitFor();
    await check(page, "changes");

    await tab(page, "Shell");
    await sees(pane(page), "UTC");
    await log(page).getByText("edit", { exact: true }).click();
    await log(page).getByText("Reasoning").click();
    await page.getByText("2 of 3 done").first().click();
    await checkInSweep(page, "shell");

    await rail(page).getByRole("link", { name: "Round down" }).click();
    await tab(page, "Forks");
    await sees(pane(page), "Math.floor(net * rate)");
    await check(page, "forks");
    await page.close();
    const phone = await newPage(gateway, { viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true });
    await phone.goto(`/workspace?session=${main}&token=${gateway.token}`);
    await button(phone, "Allow").waitFor();

    await button(phone, "Show sessions").tap();
    await check(phone, "rail");
    await rail(phone).getByRole("link", { name: "Plan the release" }).tap();
    await button(phone, "1.5.0").waitFor();
    expect(phone.url()).toContain(question);
    await check(phone, "question");

    await phone.getByRole("button", { name: "Context and cost" }).tap();
    await check(phone, "context");

    await phone.keyboard.press("Escape");
    await button(phone, "Show sessions").tap();
    await rail(phone).getByRole("link", { name: "Round down" }).tap();
    await phone.getByRole("link", { name: "the total" }).tap();
    await sees(pane(phone), "export function total");
    await check(phone, "file");

    // Safari zooms in on a field whose text is smaller.
    await tab(phone, "Shell");
    await pane(phone).getByRole("textbox", { name: "Command" }).waitFor();
    const fields = "[...document.querySelectorAll('input, textarea')].map((each) => getComputedStyle(each).fontSize)";
    expect(new Set(await phone.evaluate<string[]>(fields))).toEqual(new Set(["16px"]));

    await phone.goto("/workspace?project=invoices");
    await sees(phone, "$4.20");
    await check(phone, "project");
  });
});
