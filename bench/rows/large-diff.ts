import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Browser, chromium, type Page } from "playwright-core";
import { runProgram } from "../lab.js";
import { count, line, type Row } from "../line.js";
import { alternate } from "../measure.js";
import { withServer } from "../server.js";

/** The longest that a timer is kept waiting, which is how long a key press would be. */
const WATCH = `{
  let last = performance.now();
  window.longest = 0;
  setInterval(() => {
    window.longest = Math.max(window.longest, performance.now() - last);
    last = performance.now();
  }, 4);
}`;

const LONGEST_WAIT_MS = 120_000;

/** `waitForFunction` runs a string through `eval`, which the page's content security policy forbids. */
async function until(page: Page, expression: string): Promise<void> {
  const deadline = Date.now() + LONGEST_WAIT_MS;
  while (!(await page.evaluate<boolean>(expression))) {
    if (Date.now() > deadline) throw new Error("The page did not draw the whole diff in time.");
    await sleep(250);
  }
}

/** From opening the file's diff until every line of it is on the page. */
async function longestBlock(browser: Browser, address: string, lines: number): Promise<number> {
  const page = await browser.newPage();
  try {
    await page.goto(address);
    await page.getByRole("tab", { name: "Changes" }).click();
    await page.locator(".pane summary").waitFor();
    await page.evaluate(WATCH);
    // A locator would search the whole page again and again, and itself be what blocks it.
    await page.evaluate(`document.querySelector(".pane details").open = true`);
    const drawn = `(document.querySelector(".pane .lines ~ button")?.click(), document.getElementsByClassName("line").length >= ${lines})`;
    await until(page, drawn);
    return await page.evaluate<number>("window.longest");
  } finally {
    await page.close();
  }
}

export const diff: Row = async (lab) => {
  const { diffLines, fewRounds } = lab.sizes;
  const token = randomUUID();
  const env = { ...lab.env, PERDURE_TOKEN: token, PERDURE_HOME: lab.directory(), PERDURE_SANDBOX: "none" };
  const { stdout: path } = await runProgram("which", ["chromium"]);
  const browser = await chromium.launch({ executablePath: path.trim(), args: ["--disable-gpu"] });
  try {
    const of = await withServer([lab.cli, "serve", "--port", "0"], { env }, async ({ url }) => {
      const post = async (route: string, body: object): Promise<{ id: string }> => {
        const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
        const response = await fetch(`${url}/v1/${route}`, { method: "POST", headers, body: JSON.stringify(body) });
        if (!response.ok) throw new Error(await response.text());
        return (await response.json()) as { id: string };
      };
      const { id } = await post("sessions", { model: "offline" });
      await post(`sessions/${id}/exec`, {
        command: `seq ${diffLines} | sed 's/.*/export const value& = compute(&);/' > large.js`,
      });
      const address = `${url}/workspace?session=${id}&file=&token=${token}`;
      return alternate(fewRounds, ["perdure"], async () => ({ ms: await longestBlock(browser, address, diffLines) }));
    });
    return [line(`Longest block by a diff of ${count(diffLines)} lines`, "ms", of("ms"), { limit: 200 })];
  } finally {
    await browser.close();
  }
};
