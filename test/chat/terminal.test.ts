import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createClient } from "../../src/client/index.js";
import { findGateway } from "../../src/gateway/discovery.js";
import { call, read, scriptedCli } from "../cli/support.js";
import { createCli } from "../support/cli.js";
import type { Script, ScriptReply } from "../support/fake-provider.js";
import { gate } from "../support/gateway.js";
import { missing } from "../support/programs.js";
import { openTerminal } from "./terminal.js";

/** Gives these replies first, and then repeats what it is told. */
function replying(...replies: (string | ScriptReply)[]): Script {
  return ({ index, lastUser }) => replies[index] ?? `Heard: ${lastUser}`;
}

describe.skipIf(missing("tmux"))("the chat in a terminal", () => {
  test("streams a reply once and in full, takes typing meanwhile, and keeps a model's text inert", async () => {
    const [first, second] = [gate(), gate()];
    const code = Array.from({ length: 30 }, (_, at) => `line ${at};`);
    const text = [
      "# Plan\n\nIt is **bold**, and \x1b[2J",
      first.opened,
      `\n\n\`\`\`\n${code.join("\n")}`,
      second.opened,
      "\n```",
    ];
    const cli = await scriptedCli(replying({ text, ...call("glob", { pattern: "*" }) }));
    const terminal = openTerminal(cli, { columns: 40, rows: 16 });
    await terminal.idle();
    terminal.enter("Go");
    await terminal.shows("It is bold, and ␛[2J");
    expect(terminal.text("-e")).toContain("\x1b[1mbold");
    terminal.type("afterwards\t");
    terminal.enter("at once");
    // Text that is read together with an Enter before it would be a paste.
    await terminal.shows("↳ at once");
    terminal.type("half a thou");
    await terminal.shows(/↳ afterwards\n {2}↳ at once\n─+\n› half a thou/);
    first.open();
    await terminal.shows(/line 29;.*› half a thou/s);
    second.open();
    await terminal.shows(
      /✓ glob \*\n\n› at once\n\n {2}Heard: at once\n\n› afterwards\n\n {2}Heard: afterwards\n\n─+\n› half a thou/,
    );
    for (const once of ["Plan", "bold", ...code]) expect(terminal.count(once), once).toBe(1);

    terminal.tmux("resize-window", "-x", "24");
    terminal.type("ght");
    await terminal.shows(/Heard: afterwards\n\n─{23}\n› half a thought\n/);
    expect(terminal.count("half a")).toBe(1);
  });

  test("edits several lines, pastes without sending, has a history, and respects NO_COLOR", async () => {
    const cli = await scriptedCli(() => "Use `ls`.");
    const terminal = openTerminal(cli, { env: { NO_COLOR: "1" } });
    await terminal.idle();
    terminal.enter("one\\");
    await terminal.shows("› one\n");
    terminal.type("tw 👍🏽");
    terminal.press("BSpace", "Left", "o", "C-e", "BSpace", "M-Enter");
    terminal.paste("/help\n\t日本\n!false");
    await terminal.shows(/› one\n {2}two\n {2}\/help\n {6}日本\n {2}!false/);
    expect(cli.provider.requests).toEqual([]);
    terminal.press("Enter");
    await terminal.shows("Use `ls`.");
    await terminal.idle();
    terminal.enter("/nme x");
    await terminal.shows("Did you mean /name?");
    terminal.press("Up", "Up", "Enter");
    const written = "one\ntwo\n/help\n\t日本\n!false";
    await expect.poll(() => cli.provider.requests.map(({ lastUser }) => lastUser)).toEqual([written, written]);
    expect(terminal.text("-e")).not.toContain("\x1b[");
  });

  test("asks inline, stops a run on Ctrl-C, and leaves only after that", async () => {
    const cli = await scriptedCli(
      replying(
        call("edit", { path: "a.txt", oldText: "old", newText: "new" }),
        call("shell", { command: "touch denied" }),
        call("shell", { command: "echo one" }),
        call("shell", { command: "echo two" }),
        call("ask", { question: "Which?", options: ["Red", "Blue"] }),
        { text: "Never endi", hang: true },
      ),
    );
    writeFileSync(join(cli.cwd, "a.txt"), "old\n");
    const terminal = openTerminal(cli, { args: ["chat"] });
    await terminal.idle();
    for (const [line, next] of [
      ["Go", /\? Allow edit a.txt\?\n {2}- old\n {2}\+ new\n\n {2}y {2}allow once/],
      ["y", /touch denied\n\n {2}y {2}allow once/],
      ["n", "always allow shell starting with: echo"],
      ["a", /✓ shell echo two\n {2}two\n\n\? Which\?\n {2}1. Red\n {2}2. Blue/],
      ["2", "Never endi"],
    ] as const) {
      terminal.enter(line);
      await terminal.shows(next);
    }
    expect([read(cli.cwd, "a.txt"), existsSync(join(cli.cwd, "denied"))]).toEqual(["new\n", false]);
    expect(cli.provider.requests.at(-1)!.results[0]).toContain("Blue");
    terminal.press("C-c");
    await terminal.shows("The run was stopped.");
    await terminal.idle();
    expect(terminal.count("Never endi")).toBe(1);
    await expect.poll(() => cli.provider.requests.at(-1)!.signal.aborted).toBe(true);
    terminal.press("C-c");
    await terminal.shows("Press Ctrl-C again to leave");
    terminal.press("C-c");
    await terminal.shows(/To come back: perdure -s \w{8}\n\[exit 0\]/);
    terminal.enter("echoed again");
    await terminal.shows(/echoed again\nechoed again/);
  });

  test("carries out each command", async () => {
    const todos = call("todo", { todos: [{ text: "Paint it", status: "pending" }] });
    const cli = await scriptedCli(
      replying(todos, "Noted.", call("write", { path: "b.txt", content: "b" }), "Written."),
      {
        PERDURE_APPROVE: "auto",
      },
    );
    const terminal = openTerminal(cli, { rows: 40 });
    const step = async (line: string, next: string | RegExp) => {
      terminal.enter(line);
      await terminal.shows(next);
    };
    await terminal.idle();
    await step("/help", /\/rewind \[SEQ\].*Ctrl-D/s);
    await step("First", /Noted.\n\n─/);
    await step("Second", /✓ write b.txt\n {2}\+ b\n\n {2}Written.\n\n─/);
    await step("!echo $((6 * 7))", /! echo \$\(\(6 \* 7\)\)\n {2}42/);
    await step("/todos", /\/todos\n\n {2}\[ \] Paint it/);
    await step("/name trunk", "now named trunk");
    await step("/rewind", "▸ Second");
    await step("", /delete b.txt.*What goes back\?/s);
    await step("", /To undo it: \/rewind \d+\n\n─+\n› Second/);
    expect(existsSync(join(cli.cwd, "b.txt"))).toBe(false);
    terminal.press("C-c");
    await step("/rewind", /▸ \(Rewound to entry \d+\).*\(After: Second\) +abandoned/s);
    await step("after: second", /bring back b.txt.*What goes back\?/s);
    terminal.press("C-c");
    await terminal.idle();
    await step("/pin", "Pin or unpin");
    await step("first", "Pinned.");
    await step("/compact", /summarised for the model.*The context/s);
    await step("/context", /pins and todos .*About [\d,]+ of 200,000 tokens/s);
    await step("/fork branch", "To return: /resume trunk");
    await step("/model", "Choose a model");
    await step("offl", "The model is now offline.");
    await step("/clear", "starts afresh");
    await step("/resume", /Resume a session\n›\n▸ branch.*\n {2}trunk: First/);
    terminal.press("Down");
    await step("", /trunk · First\n.*\n\n› First.*fake · .* · trunk$/s);
    await step("/exit", "perdure -s trunk\n[exit 0]");
    expect((await cli.json(["list"])).sessions).toMatchObject([
      { name: "branch", model: "offline" },
      { name: "trunk" },
    ]);
  });

  test("with a gateway it shows others' runs, heals after a restart, and a closed window leaves the run going", async () => {
    const end = gate();
    const cli = await scriptedCli(
      replying({ text: "Hal", hang: true }, "Whole.", { text: ["Still ", end.opened, "going."] }),
    );
    const gateway = await cli.serve();
    const client = createClient((await findGateway(cli.home))!);
    const terminal = openTerminal(cli, { args: ["--name", "shared"] });
    await terminal.idle();
    await client.send("shared", { text: "From elsewhere" });
    await terminal.shows(/› From elsewhere\n\n {2}Hal/);
    await gateway.kill();
    await terminal.shows("Reconnecting");
    await cli.serve();
    await terminal.shows(/its process died.\n\n {2}Whole.\n\n─/);
    expect(terminal.count("From elsewhere")).toBe(1);
    terminal.enter("Go on");
    await terminal.shows("Still");
    await terminal.close();
    end.open();
    expect(await client.wait("shared")).toMatchObject({ outcome: "completed", text: "Still going." });
  });

  test("with no gateway, opening a session goes on with the run that a killed chat left", async () => {
    const cli = await scriptedCli(replying({ text: "Hal", hang: true }, "Whole."));
    const first = openTerminal(cli);
    await first.idle();
    first.enter("Go");
    await first.shows("Hal");
    process.kill(first.pid(), "SIGKILL");
    const terminal = openTerminal(cli, { args: ["-c"] });
    await terminal.shows(/› Go\n\n.*its process died.\n\n {2}Whole.\n\n─/);
    terminal.enter("!touch begun; sleep 600");
    await expect.poll(() => existsSync(join(cli.cwd, "begun"))).toBe(true);
    terminal.press("C-c");
    await terminal.shows(/! touch begun; sleep 600\n {2}\[stopped\]/);
  });

  test("with no model it falls back to offline, and after kill -9 it asks again what was pending", async () => {
    const cli = createCli();
    const first = openTerminal(cli);
    await first.shows("No model is connected");
    first.enter("$ echo $((6 * 7))");
    await first.shows("allow once");
    process.kill(first.pid(), "SIGKILL");
    const terminal = openTerminal(cli, { args: ["-c"] });
    await terminal.shows("allow once");
    terminal.enter("y");
    await terminal.shows(/✓ shell echo .*\n {2}42\n.*not a language model/s);
  });
});
