import { existsSync, mkdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { defineAgent } from "../../src/index.js";
import { testGateway } from "../support/gateway.js";
import type { Script } from "../support/scripted-model.js";
import { tempDir } from "../support/temp.js";
import { button, heading, named, noChromium, onStep, pane, sees, signedIn, turn } from "./browser.js";
import { check, checkInSweep } from "./looks.js";

async function project(files: Record<string, string | Buffer>, options = {}) {
  const gateway = await testGateway(options);
  const cwd = `${tempDir()}/shop`;
  mkdirSync(cwd);
  const put = (name: string, content: string | Buffer) => writeFileSync(`${cwd}/${name}`, content);
  for (const [name, content] of Object.entries(files)) put(name, content);
  const session = await named(gateway, "trunk", cwd);
  const run = (command: string, id = session) => gateway.client.exec(id, { command });
  return { gateway, cwd, session, put, run, read: (name: string) => readFileSync(`${cwd}/${name}`, "utf8") };
}

const tab = (page: Page, name: string) => page.getByRole("tab", { name, exact: true }).click();

const atBothSizes = (page: Page, name: string) => check(page, name, { phone: true });

describe.skipIf(noChromium)("the side pane", () => {
  test("Changes tells the truth about large, ignored, renamed and encoded files, and follows hand edits", async () => {
    const utf16 = (text: string) => Buffer.from(`\ufeff${text}\n`, "utf16le");
    const latin = (text: string) => Buffer.from(`${text}\n`, "latin1");
    const { gateway, cwd, session, put, run } = await project({
      "grows.bin": "small",
      "secret.env": "KEY=1",
      "old.txt": "a\nb\nc\n",
      "wide.txt": utf16("Grüße"),
      "latin.txt": latin("café"),
    });
    const deep = "packages/a-rather-long-folder/and-another-one-below-it/and-yet-another/one-more";
    await run(`echo secret.env >.gitignore; mv old.txt new.txt; mkdir -p ${deep}; echo deep >${deep}/name.js`);
    put("z.txt", "first\n");
    const page = await signedIn(gateway, { session, file: "wide.txt" });
    await sees(pane(page), "Grüße");
    put("wide.txt", utf16("Grüße aus Zürich"));
    await sees(pane(page), "Grüße aus Zürich");
    await tab(page, "Changes");
    await sees(pane(page), "5 files changed");
    put("z.txt", "the last file\n");
    await sees(pane(page), "the last file");

    put("a-big.txt", `${"x".repeat(74)}\n`.repeat(40_000));
    put("latin.txt", latin("café crème"));
    put("y.txt", "");
    put("z.txt", "after the large one\n");
    truncateSync(`${cwd}/grows.bin`, 53_000_000);
    // An entry in the log spares the wait for the next look.
    await run("true");
    for (const text of [
      "8 files changed",
      "after the large one",
      "café crème",
      "Grüße aus Zürich",
      "Renamed from old.txt",
    ])
      await sees(pane(page), text);
    expect(await page.locator(".left-out li").allTextContents()).toEqual([
      "grows.bintoo large to save, or unreadable, or holds a key",
      "secret.envignored",
    ]);
    expect(await pane(page).getByText("deleted").count()).toBe(0);
    const name = pane(page).getByText("/name.js");
    expect(await name.evaluate((each) => each.scrollWidth <= each.clientWidth)).toBe(true);
    await checkInSweep(page, "truthful-changes", { phone: true });
    await pane(page).getByText("a-big.txt").click();
    await button(page, "Show 39,600 more lines").waitFor();

    await tab(page, "Files");
    await onStep(page, "echo secret.env", "Rewind to here");
    const dialog = page.getByRole("dialog");
    await sees(dialog.locator(".left-out"), "grows.bin");
    expect(await dialog.locator("summary .path").allTextContents()).toEqual([
      "a-big.txt",
      "latin.txt",
      "wide.txt",
      "y.txt",
      "z.txt",
    ]);
  });

  test("a rewind names hand edits, is shown again when stale, and the timeline leads back after a reload", async () => {
    const script: Script = ({ lastUser }) => (lastUser === "Hang" ? { hang: true } : `You said: ${lastUser}`);
    const { gateway, session, put, run, read } = await project({ "a.txt": "zero\n" }, { script });
    await run("echo one >a.txt; export STAGE=first");
    await turn(gateway, session, "Midway");
    await run("echo two >a.txt; export STAGE=second");
    await gateway.client.fork(session, { name: "aside" });
    put("a.txt", "by hand\n");
    const page = await signedIn(gateway, { session, file: "" });
    const dialog = page.getByRole("dialog");
    await onStep(page, "You said: Midway", "Rewind to here");
    await sees(dialog, "edits made by hand in a.txt.");
    expect(await dialog.locator(".leaving li").allTextContents()).toEqual(["$ echo two >a.txt; export STAGE=second"]);
    put("b.txt", "later\n");
    await button(dialog, "Rewind").click();
    await sees(dialog, "no longer do what its preview showed");
    await sees(dialog, "edits made by hand in a.txt, b.txt.");
    expect(read("a.txt")).toBe("by hand\n");
    await atBothSizes(page, "stale-rewind");
    await button(dialog, "Rewind").click();
    await button(page, "Undo").waitFor();
    expect(read("a.txt")).toBe("one\n");

    await turn(gateway, session, "Newer work");
    await gateway.client.send(session, { text: "Hang" });
    await button(page, "Undo").click();
    await sees(dialog.locator(".leaving"), "Newer work");
    await button(dialog, "Rewind").click();
    await sees(dialog, "while the session is at work");
    await button(dialog, "Cancel").click();
    await gateway.client.cancel(session);
    expect(read("a.txt")).toBe("one\n");

    await page.reload();
    await tab(page, "Timeline");
    await sees(pane(page), "Rewound to “Midway”");
    await pane(page).getByRole("link", { name: "aside" }).waitFor();
    await pane(page)
      .getByRole("button", { name: /Your edits.*left behind/ })
      .press("Enter");
    expect(await page.locator(".point", { hasText: /^Midway/ }).textContent()).not.toContain("left behind");
    await sees(pane(page).locator(".line.added"), "by hand");
    await atBothSizes(page, "timeline");
    await tab(page, "Its shell");
    await sees(pane(page).locator(".pairs"), "second");
    await tab(page, "Its files");
    await pane(page).getByRole("button", { name: "b.txt" }).click();
    await sees(pane(page).locator(".source"), "later");
    await button(page, "Go back here").click();
    await sees(dialog, "2 files would change");
    await button(dialog, "Rewind").click();
    await button(page, "Undo").waitFor();
    expect(read("a.txt")).toBe("by hand\n");

    await button(page, "Branch from here").click();
    await dialog.getByRole("textbox").fill("branch");
    await button(dialog, "Fork").click();
    await heading(page, "branch");
    await button(page, "Undo").click();
    await sees(dialog, "trunk goes back");
    expect(read("a.txt")).toBe("by hand\n");
  });

  test("one task goes to several agents, the best is applied, and the next shows its conflict", async () => {
    const { gateway, cwd, session, run, read } = await project(
      { "price.js": "// Cents\nexport const round = Math.round;\n", "data.bin": "small" },
      {
        agents: ["floor", "ceil"].map((name) =>
          defineAgent({ name, instructions: `Prefer Math.${name}.`, tools: ["write", "shell"] }),
        ),
        script: (request) => {
          const way = JSON.stringify(request).includes("Prefer Math.ceil") ? "ceil" : "floor";
          const content = `// Cents\nexport const round = Math.${way};\n`;
          return request.results.length > 0
            ? `It now uses ${way}.`
            : { calls: [{ name: "write", args: { path: "price.js", content } }] };
        },
      },
    );
    const page = await signedIn(gateway, { session, file: "" });
    const dialog = page.getByRole("dialog");
    await tab(page, "Forks");
    await button(page, "Try it several ways…").click();
    await dialog.getByRole("textbox", { name: "Task" }).fill("Fix the rounding");
    await dialog.getByLabel("Agent of way 2").selectOption("ceil");
    await dialog.getByLabel("Model of way 1").fill("offline");
    await atBothSizes(page, "try");
    await dialog.getByLabel("Model of way 1").fill("");
    await button(dialog, "Try 2 ways").click();
    const [one, two] = [1, 2].map((way) => page.getByRole("region", { name: `Way ${way}` }));
    for (const text of ["Math.floor;", "It now uses floor.", "$0.00"]) await sees(one!, text);
    for (const text of ["Math.ceil;", "It now uses ceil."]) await sees(two!, text);
    await atBothSizes(page, "ways");

    const best = (await gateway.client.list()).sessions.find(({ agent }) => agent === "ceil")!;
    await run("truncate -s 53M data.bin", best.id);
    await button(two!, "Apply…").click();
    for (const text of [cwd, "1 file would change", "too large to save"]) await sees(dialog, text);
    await run("echo more >more.txt", best.id);
    await button(dialog, "Apply").click();
    await sees(dialog, "2 files would change");
    expect(existsSync(`${cwd}/more.txt`)).toBe(false);
    await button(dialog, "Apply").click();
    await sees(page, "Applied 2 files");
    expect([read("price.js"), read("data.bin")]).toEqual([expect.stringContaining("ceil"), "small"]);

    await button(one!, "Apply…").click();
    await sees(dialog, "edit these files in the target");
    expect(await dialog.locator(".conflict :is(dt, dd)").allTextContents()).toEqual([
      "In the target, line 2",
      "export const round = Math.ceil;",
      "In the fork",
      "export const round = Math.floor;",
    ]);
    await atBothSizes(page, "conflict");
  });

  test("Shell runs and stops commands and jobs, with live output", async () => {
    const { gateway, session, put } = await project({});
    const page = await signedIn(gateway, { session, file: "" });
    await tab(page, "Shell");
    const command = pane(page).getByRole("textbox", { name: "Command" });
    await command.fill("export N=$((20+1)); echo early$N; until [ -e go ]; do sleep 0.05; done; echo late$N");
    await command.press("Enter");
    await sees(pane(page), "early21");
    put("go", "");
    await sees(pane(page), "late21");
    await expect.poll(() => command.inputValue()).toBe("");
    await command.fill("sleep 600");
    await command.press("Enter");
    await button(page, "Stop the command").click();
    await sees(pane(page), "[stopped]");

    const dialog = page.getByRole("dialog");
    await button(page, "Start a job…").click();
    await dialog.getByLabel("Name").fill("no spaces");
    await dialog.getByLabel("Command").fill("echo up$N; until [ -e on ]; do sleep 0.05; done; echo on$N; sleep 600");
    await button(dialog, "Start").click();
    await sees(dialog, "can't name a job");
    expect(JSON.stringify(await gateway.client.messages(session))).not.toContain("no spaces");
    await dialog.getByLabel("Name").fill("web");
    await button(dialog, "Start").click();
    await sees(pane(page), "up21");
    put("on", "");
    await sees(pane(page), "on21");
    expect((await gateway.client.state(session)).services).toMatchObject([{ name: "web" }]);
    await atBothSizes(page, "console");
    await button(page, "Stop web").click();
    await sees(pane(page), "The service web has stopped.");
    expect((await gateway.client.state(session)).services).toEqual([]);
  });
});
