import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { obedient, testRuntime } from "../support/runtime.js";

const STALE = "a.js has changed since you read it";

async function afterReading() {
  const runtime = await testRuntime();
  const file = join(runtime.cwd, "a.js");
  writeFileSync(file, "one\n");
  const session = await runtime.create();
  await runtime.use(session, "read", { path: "a.js" });
  const write = (content: string, id = session) => runtime.use(id, "write", { path: "./a.js", content });
  return { runtime, session, file, write };
}

test("a file that a person changed is refused until it is read again, also after a compaction and a restart", async () => {
  const { runtime, session, file, write } = await afterReading();
  await runtime.sessions.compact(session);
  await runtime.restart();
  appendFileSync(file, "by hand\n");
  await runtime.shell(session, "wc -l a.js");
  expect(await write("two\n")).toContain(STALE);
  expect(await runtime.use(session, "edit", { path: "a.js", oldText: "one", newText: "two" })).toContain(STALE);
  expect(readFileSync(file, "utf8")).toBe("one\nby hand\n");
  await runtime.use(session, "read", { path: "a.js" });
  expect(await write("two\n")).toBe("Wrote 4 bytes to ./a.js.");
});

test("the session's own changes need no new read, but a change by a command that does not name the file does", async () => {
  const { runtime, session, write } = await afterReading();
  await write("two\n");
  expect(await runtime.use(session, "edit", { path: "a.js", oldText: "two", newText: "three" })).toContain("Edited");
  await runtime.shell(session, "true\necho four >>a.js");
  expect(await write("five\n")).toBe("Wrote 5 bytes to ./a.js.");
  await runtime.shell(session, "for each in *.js; do echo six >> $each; done");
  expect(await write("seven\n")).toContain(STALE);
});

test("what was read follows a fork and a rewind", async () => {
  const { runtime, session, write } = await afterReading();
  const { head } = await runtime.sessions.get(session);
  const fork = await runtime.sessions.fork(session, {});
  expect(await write("fork\n", fork.id)).toBe("Wrote 5 bytes to ./a.js.");
  appendFileSync(join(fork.workspace, "a.js"), "by hand\n");
  expect(await write("again\n", fork.id)).toContain(STALE);

  await write("two\n");
  await runtime.sessions.rewind(session, { to: head });
  expect(await write("three\n")).toBe("Wrote 6 bytes to ./a.js.");
  await runtime.sessions.rewind(session, { to: head, scope: "conversation" });
  expect(await write("four\n")).toContain(STALE);
});

test("a write over a file that was never read works, and says so", async () => {
  const runtime = await testRuntime();
  writeFileSync(join(runtime.cwd, "old"), "12345");
  expect(await runtime.use(await runtime.create(), "write", { path: "old", content: "new" })).toBe(
    "Wrote 3 bytes to old. It replaced a file of 5 bytes that you had not read.",
  );
});

const [CHINESE, JAPANESE] = [
  "请始终使用中文回答，并在提交之前运行测试。",
  "コミットする前に必ずテストを実行してください。",
];

test.each([
  [
    "bytes that are not valid UTF-8",
    "Un café naïve — déjà vu",
    Buffer.concat([Buffer.from("Un café naïve — déjà vu\n"), Buffer.from([0xe9, 10])]),
  ],
  ["read as gb18030", CHINESE, iconv.encode(CHINESE, "gbk")],
  ["read as cp932", JAPANESE, iconv.encode(JAPANESE, "shift_jis")],
])("a file, AGENTS.md and an attachment are read rightly, with the notice: %s", async (notice, text, bytes) => {
  const runtime = await testRuntime(obedient);
  writeFileSync(join(runtime.cwd, "AGENTS.md"), bytes);
  const session = await runtime.create();
  const read = await runtime.use(session, "read", { path: "AGENTS.md" });
  expect(JSON.stringify(runtime.model.requests[0])).toContain(text);
  expect(runtime.warnings).toEqual([expect.stringMatching(`^AGENTS.md .*${notice}`)]);
  const attachments = [{ name: "notes.txt", mediaType: "text/plain", data: bytes.toString("base64") }];
  const { seq } = await runtime.sessions.send(session, { text: "Look", attachments });
  await runtime.sessions.wait(session, { input: seq });
  const attached = JSON.stringify(runtime.model.requests.at(-1)!.prompt.at(-1));
  for (const shown of [read, attached]) expect(shown).toMatch(new RegExp(`${text}[^]*${notice}`));
});
