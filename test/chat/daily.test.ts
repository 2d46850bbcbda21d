import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { call, inTurn, read, scriptedCli } from "../cli/support.js";
import { PNG } from "../protocols/support.js";
import { createCli } from "../support/cli.js";
import { gate } from "../support/gateway.js";
import { missing } from "../support/programs.js";
import { strictProvider } from "../support/strict-provider.js";
import { openTerminal } from "./terminal.js";

const until = (file: string) => `until [ -e ../${file} ]; do sleep 0.05; done`;

function stepper(terminal: ReturnType<typeof openTerminal>) {
  return async (line: string, next: string | RegExp) => {
    terminal.enter(line);
    await terminal.shows(next);
  };
}

/** An X server of the test's own, whose clipboard holds the file. */
async function displayWith(image: string) {
  const server = spawn("Xvfb", ["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "16x16x8"]);
  onTestFinished(() => void server.kill());
  const DISPLAY = `:${String((await once(server.stdout, "data"))[0]).trim()}`;
  const copy = spawn("xclip", [
    "-display",
    DISPLAY,
    "-quiet",
    "-selection",
    "clipboard",
    "-target",
    "image/png",
    image,
  ]);
  onTestFinished(() => void copy.kill());
  await once(copy.stderr, "data");
  return DISPLAY;
}

describe.skipIf(missing("tmux"))("a day's work in the chat", () => {
  test("modes are switched, a plan is accepted, and the project's settings wait for trust", async () => {
    const plan = call("present_plan", { plan: "## Steps\n\n1. Write **a**" });
    const write = call("write", { path: "a", content: "text" });
    const cli = await scriptedCli(
      inTurn(write, plan, plan, write, "Done.", call("shell", { command: "echo ran" }), "Twice."),
    );
    mkdirSync(join(cli.cwd, ".claude"));
    writeFileSync(join(cli.cwd, ".claude/settings.json"), '{"permissions": {"allow": ["Bash(echo:*)"]}}');
    const terminal = openTerminal(cli, { rows: 60 });
    const step = stepper(terminal);
    await terminal.shows("/help");
    await step("/mode yolo", "must be one of ask, sandbox, auto, plan");
    await step("/mode auto", "no approvals");
    terminal.press("BTab");
    await terminal.shows(/Choose a mode.*auto.*in use/s);
    await step("plan:", "· plan mode");
    await step("Go", /perdure\s+trust.*nothing may change.*1\. Write a.*Accept this plan\?.*then auto/s);
    expect(terminal.text()).not.toContain("␛");
    await step("Shorter", /Shorter.*Accept this plan/s);
    await step("y", /Done\..*no approvals/s);
    expect(read(cli.cwd, "a")).toBe("text");
    await step("/mode ask", "The mode is now ask");
    expect(await cli.json(["trust", "--yes"])).toMatchObject({ trusted: true });
    await step("Again", "Twice.");
  });

  test("with no key it offers to store one, and then lists that key's models and sets the effort", async () => {
    const key = "typed-Qw3rty-0123456789";
    const provider = await strictProvider(
      () => ({ text: "Done.", usage: { input: 1200, output: 30 } }),
      (path) => (path === "/v1/models" ? { data: [{ id: "gpt-5.4-mini" }] } : 404),
    );
    const cli = createCli({ OPENAI_BASE_URL: provider.settings.compatibleBaseUrl });
    const terminal = openTerminal(cli, { rows: 40 });
    const step = stepper(terminal);
    await terminal.shows("Press Enter to set it up");
    await step("", "Whose key");
    await step("openai", "Paste the key for openai");
    terminal.paste(key);
    await step("", /is stored in.*openai\/gpt\S+ · \/help/s);
    await step("/model", /not listed for this key.*openai\/gpt-5.4-mini/s);
    await step("5.4-mini", "The model is now openai/gpt-5.4-mini.");
    await step("/effort lots", "must be one of off, low");
    await step("Hello", /Done.\n\n─/);
    await step("/effort high", "· effort high");
    await step("Again", /Again\n\n {2}Done./);
    expect(provider.requests.map(({ body }) => body.reasoning?.effort)).toEqual([undefined, "high"]);
    await step("/cost", /has cost \$0\.\d+: [\d,]+ tokens in/);

    const login = openTerminal(cli, { args: ["login", "google"] });
    await login.shows("It is not shown");
    login.enter(key);
    await login.shows("[exit 0]");
    expect(JSON.parse(read(cli.home, "keys.json"))).toEqual({ openai: key, google: key });
    expect(terminal.text() + login.text()).not.toContain(key);
  });

  test.skipIf(missing("Xvfb") || missing("xclip"))("completes, attaches, pastes and edits a message", async () => {
    const cli = await scriptedCli(({ index }) => `Reply ${index}.`);
    for (const folder of ["src", ".claude/commands"]) mkdirSync(join(cli.cwd, folder), { recursive: true });
    writeFileSync(join(cli.cwd, "src/parser.ts"), "the parser");
    writeFileSync(join(cli.cwd, "src/parser.test.ts"), "its test");
    writeFileSync(join(cli.cwd, ".claude/commands/fix-issue.md"), "Fix issue $1");
    const image = join(cli.root, "a shot.png");
    writeFileSync(image, Buffer.from(PNG, "base64"));
    const env = { DISPLAY: await displayWith(image), EDITOR: `sh -c 'read -r more; echo " $more" >> "$0"'` };
    const terminal = openTerminal(cli, { env, rows: 40 });
    const sent = async () => {
      const index = cli.provider.requests.length;
      terminal.press("Enter");
      await terminal.shows(`Reply ${index}.\n\n─`);
      return cli.provider.requests[index]!.messages.at(-1)!;
    };
    await terminal.idle();
    terminal.type("Read @pars");
    await terminal.shows(/▸ src\/parser.ts\n {2}src\/parser.test.ts/);
    terminal.press("Down", "Enter");
    await terminal.shows("› Read @src/parser.test.ts\n");
    terminal.paste(`'${image}'`);
    terminal.press("C-v");
    await terminal.shows("[image 1]");
    expect(await sent()).toMatchObject({ text: expect.stringContaining("its test"), images: 2 });
    await terminal.shows(/attached: src\/parser.test.ts\n.*attached: a shot.png\n.*attached: image-1.png/);

    terminal.type("/fix\t");
    await terminal.shows("› /fix-issue\n");
    terminal.type("12");
    expect((await sent()).text).toMatch(/^Fix issue 12\n</);

    terminal.type("one\rtwo\rthree");
    await terminal.shows(/› one\n {2}two\n {2}three\n/);
    terminal.press("C-g");
    await terminal.shows(/Reply 1.$/);
    terminal.enter("four");
    await terminal.shows("three four\n");
    expect((await sent()).text).toMatch(/^one\ntwo\nthree four\n</);
    expect(cli.provider.requests).toHaveLength(3);
  });

  test("shows work as it goes, rings, reviews and applies changes, and Ctrl-D waits for the step", async () => {
    const held = gate();
    const replies = {
      Build: call("shell", { command: `echo step $((1 + 1)); ${until("built")}; echo new > a.txt` }),
      Delegate: call("task", { prompt: "Look" }),
      Look: call("glob", { pattern: "*.txt" }),
      Serve: call("job", { action: "start", name: "web", command: "echo up $((40 + 2)); exec sleep 600" }),
      Slow: call("shell", { command: `echo slow $((1 + 2)); ${until("done")}` }),
    };
    const cli = await scriptedCli(
      ({ lastUser, results }) => {
        if (results.length === 0) return replies[lastUser as keyof typeof replies];
        return lastUser === "Look" ? { text: [held.opened, "Seen."] } : `${lastUser} is over.`;
      },
      { PERDURE_APPROVE: "auto", PERDURE_NOTIFY: "desktop", PERDURE_DRAIN: "1ms" },
    );
    writeFileSync(join(cli.cwd, "a.txt"), "old\n");
    const terminal = openTerminal(cli, { args: ["--name", "trunk"], rows: 40, columns: 120 });
    const step = stepper(terminal);
    const rang = () => terminal.tmux("display", "-p", "#{window_bell_flag}").trim();
    await terminal.idle();
    terminal.tmux("pipe-pane", `cat > ${join(cli.root, "raw")}`);
    await step("Build", /○ shell echo step.* · \d+s\n {2}step 2\n/);
    expect(rang()).toBe("0");
    writeFileSync(join(cli.root, "built"), "");
    await expect.poll(rang).toBe("1");
    await expect.poll(() => read(cli.root, "raw")).toContain("]9;Perdure: trunk has finished");
    await step("Delegate", /○ task Look · \d+s\n {2}↳ thinking, after glob \*.txt/);
    held.open();
    await terminal.shows(/Delegate is over.\n\n─/);
    await step("/diff", /modified +\+1 -1 +a.txt\n\na.txt\n@@.*\n-old\n\+new/);
    await step("/apply", "is no fork");
    await step("/fork branch", "To return");
    await step(
      `!echo newer > a.txt; echo live $((2 + 2)); until [ -e ${cli.root}/seen ]; do sleep 0.05; done`,
      /live 4\n\n.*Ctrl-C stops/,
    );
    writeFileSync(join(cli.root, "seen"), "");
    await step("/apply", /Changed 1 file in .*\n {2}a.txt/);
    expect(read(cli.cwd, "a.txt")).toBe("newer\n");
    await step("/resume trunk", /· trunk$/);
    await step("Serve", /Serve is over.\n\n─/);
    await step("/jobs", /web +service +running/);
    await step("/jobs web", /\/jobs web\n\nup 42/);

    await step("Slow", "slow 3");
    terminal.press("C-d");
    await terminal.shows("The run pauses after this step.");
    const last = async () => (await cli.json(["show", "trunk"])).messages.at(-1).calls[0].status;
    expect(await last()).toBe("pending");
    writeFileSync(join(cli.root, "done"), "");
    await terminal.shows("perdure -s trunk\n[exit 0]");
    expect(await last()).toBe("ok");
  });

  test("Ctrl-C ends the wait for a step, and run shows a command's last line", async () => {
    const cli = await scriptedCli(() => call("shell", { command: "echo slow $((1 + 2)); sleep 600" }), {
      PERDURE_APPROVE: "auto",
    });
    const [terminal, run] = [openTerminal(cli), openTerminal(cli, { args: ["run", "Go"] })];
    await terminal.idle();
    await stepper(terminal)("Go", "slow 3");
    terminal.press("C-d");
    await terminal.shows("Ctrl-C stops it now.");
    terminal.press("C-c");
    await terminal.shows("To come back");
    await run.shows(/sleep 600\n {2}\d+s slow 3$/);
    run.press("C-c");
    await run.shows("The run was cancelled.");
  });
});
