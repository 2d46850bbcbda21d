import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, testRuntime } from "../support/runtime.js";

const keyOf = (letter: string) => `ghp_${letter.repeat(36)}`;
const KEY_BLOCK = `-----BEGIN ${"PRIVATE"} KEY----- ${"A".repeat(40)}`;

/** The model makes each command up itself, since one in a message would reach it masked. */
async function asking() {
  let next = "";
  const runtime = await testRuntime(({ results }) => results[0] ?? call("shell", { command: next }), {
    settings: { approve: "ask" },
  });
  const session = await runtime.create();
  const run = (command: string) => {
    next = command;
    return runtime.ask(session, "Go");
  };
  const allowAlways = async (command: string) => {
    const { pending } = await run(command);
    await runtime.sessions.settle(session, pending[0]!.id, { allow: true, always: true });
    await runtime.sessions.wait(session);
  };
  return { runtime, session, run, allowAlways };
}

test("an approved call runs with its key, and its rule does not cover another key", async () => {
  const { runtime, session, run, allowAlways } = await asking();
  await allowAlways(`echo ${keyOf("a")} > key`);
  expect((await run(`echo ${keyOf("b")} > key`)).status).toBe("waiting");
  expect(readFileSync(join(runtime.cwd, "key"), "utf8")).toBe(`${keyOf("a")}\n`);
  expect(JSON.stringify(await runtime.host.entries(session, {}))).not.toContain("ghp_");
});

test.each([
  ["an approval", "true"],
  ["a rule", "echo hello"],
])("%s never covers a command that a mask hides", async (_, allowed) => {
  const { runtime, run, allowAlways } = await asking();
  await allowAlways(allowed);
  const { pending, text } = await run(`echo ${KEY_BLOCK}\ntouch hidden`);
  expect(existsSync(join(runtime.cwd, "hidden"))).toBe(false);
  expect(pending).toEqual([]);
  expect(text).toContain("an approval would not show");
});
