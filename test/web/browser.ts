import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { onFileFinished } from "../support/file-end.js";
import type { TestGateway } from "../support/gateway.js";
import { findProgram, missing } from "../support/programs.js";
import type { Script } from "../support/scripted-model.js";

export const noChromium = missing("chromium");

let browser: Promise<Browser> | undefined;

/** A fresh profile. The test fails on an uncaught error, a breach of the page's policy, or a request to elsewhere. */
export async function newPage(gateway: Pick<TestGateway, "url">, options: BrowserContextOptions = {}) {
  if (!browser)
    onFileFinished(async () => {
      const closing = browser;
      browser = undefined;
      await (await closing)?.close();
    });
  browser ??= chromium.launch({
    // The headless shell opens a page in a quarter of the time.
    executablePath: findProgram("chromium-headless-shell") ?? findProgram("chromium"),
    // No page lives long enough for the optimising compilers to pay off.
    args: ["--disable-gpu", "--disable-software-rasterizer", "--js-flags=--no-opt --no-maglev"],
  });
  const context = await (await browser).newContext({
    baseURL: gateway.url,
    viewport: { width: 1280, height: 800 },
    reducedMotion: "reduce",
    ...options,
  });
  context.setDefaultTimeout(60_000);
  const faults: string[] = [];
  context.on("weberror", (error) => faults.push(error.error().stack ?? ""));
  context.on(
    "console",
    (line) =>
      line.text().includes("Content Security Policy") &&
      faults.push(`${line.text()} ${JSON.stringify(line.location())}`),
  );
  context.on("request", (request) => new URL(request.url()).origin === gateway.url || faults.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  return context.newPage();
}

export async function signedIn(gateway: TestGateway, query: Record<string, string> = {}, options = {}) {
  const page = await newPage(gateway, options);
  await page.goto(`/workspace?${new URLSearchParams({ ...query, token: gateway.token })}`);
  return page;
}

export const box = (page: Page) => page.getByRole("textbox", { name: "Message" });
export const log = (page: Page) => page.getByRole("region", { name: "Conversation" });
export const rail = (page: Page) => page.getByRole("navigation", { name: "Workspace" });
export const pane = (page: Page) => page.getByRole("complementary");
export const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });
export const heading = (page: Page, name: string) => page.getByRole("heading", { level: 1, name }).waitFor();
export const sees = (within: Page | Locator, text: string | RegExp) => within.getByText(text).first().waitFor();
export const param = (page: Page, name: string) => new URL(page.url()).searchParams.get(name);
export const remembered = (page: Page) => page.evaluate(() => localStorage.getItem("perdure.of.admin/session"));

/** What people and the agent said, as it is on screen. */
export const spoken = (page: Page) => log(page).locator(".bubble, article > .markdown").allTextContents();

export async function say(page: Page, text: string) {
  await box(page).fill(text);
  await box(page).press("Enter");
}

/** Uses one of the actions of the step that holds the text. */
export async function onStep(page: Page, text: string, action: string) {
  const step = log(page).getByRole("article").filter({ hasText: text }).last();
  await step.hover();
  await button(step, action).click();
}

export async function turn({ client }: TestGateway, session: string, text: string) {
  const { seq } = await client.send(session, { text });
  return client.wait(session, { input: seq });
}

export async function named({ client }: TestGateway, name: string, cwd?: string) {
  return (await client.create({ name, cwd })).id;
}

export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/** A message is a tool's name and its arguments in JSON. */
export const obeying: Script = ({ lastUser, results }) => {
  const [, name, args] = /^(\w+) (\{.*)/.exec(lastUser) ?? [];
  if (results.length > 0) return `Result: ${results[0]}`;
  return name ? { calls: [{ name, args: JSON.parse(args!) }] } : `You said: ${lastUser}`;
};
export const call = (name: string, args: object) => `${name} ${JSON.stringify(args)}`;

/** Headless tabs are all in view. */
export const setHidden = (page: Page, value: boolean) =>
  page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, value);
