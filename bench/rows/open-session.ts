import { randomUUID } from "node:crypto";
import { type Browser, chromium } from "playwright-core";
import { runProgram } from "../lab.js";
import { count, line, type Row } from "../line.js";
import { alternate, timed } from "../measure.js";
import { withServer } from "../server.js";

/** From the address until the newest reply is on screen, in a fresh profile. */
async function timeOpening(browser: Browser, url: string, token: string): Promise<number> {
  const listed = await fetch(`${url}/v1/sessions`, { headers: { authorization: `Bearer ${token}` } });
  const { sessions } = (await listed.json()) as { sessions: { id: string }[] };
  const page = await browser.newPage();
  try {
    return await timed(async () => {
      await page.goto(`${url}/workspace?session=${sessions[0]?.id}&token=${token}`);
      await page.locator("article.assistant").last().waitFor();
    });
  } finally {
    await page.close();
  }
}

export const open: Row = async (lab) => {
  const { shortHistory, wakeHistory, quickRounds } = lab.sizes;
  const token = randomUUID();
  const serving = async <T>(turns: number, work: (url: string) => Promise<T>): Promise<T> => {
    const env = { ...lab.env, PERDURE_TOKEN: token, PERDURE_HOME: await lab.copyOf("perdure", ["history", turns]) };
    return withServer([lab.cli, "serve", "--port", "0"], { env }, ({ url }) => work(url));
  };
  const { stdout: path } = await runProgram("which", ["chromium"]);
  const browser = await chromium.launch({ executablePath: path.trim(), args: ["--disable-gpu"] });
  try {
    const of = await serving(shortHistory, (small) =>
      serving(wakeHistory, (large) =>
        alternate(quickRounds, ["small", "large"], async (side) => ({
          ms: await timeOpening(browser, { small, large }[side], token),
        })),
      ),
    );
    const { small, large } = of("ms");
    return [
      line(`Open ${count(wakeHistory)} turns on the web page`, "ms", { perdure: large }),
      line(`… against ${count(shortHistory)} turns`, "×", { perdure: large / small }, { limit: 1.5 }),
    ];
  } finally {
    await browser.close();
  }
};
