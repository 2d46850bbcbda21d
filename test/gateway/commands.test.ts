import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { testGateway } from "../support/gateway.js";
import { tempDir } from "../support/temp.js";

function directoryWith(files: Record<string, string>) {
  const cwd = tempDir();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  }
  return cwd;
}

test("Markdown commands and skills are listed without waking, and expanded with their arguments", async () => {
  const cwd = directoryWith({
    ".claude/commands/fix.md":
      "---\r\ndescription: Fix it\r\nargument-hint: [issue]\r\n---\r\nFix $1 as $2 for $5.00: $ARGUMENTS",
    ".claude/commands/zero.md": "$1 after $0, and $ARGUMENTS[2]",
    ".claude/commands/git/status.md": "# Status\nNow: !`touch ran`",
    ".claude/commands/plain.md": "Shadowed",
    ".claude/commands/broken.md": "---\ndescription: x",
    ".perdure/commands/plain.md": "Be plain.",
    ".claude/skills/ship/SKILL.md": "---\ndescription: Ship it\n---\nRun awk '{print $1}' on $ARGUMENTS",
    ".claude/skills/quiet/SKILL.md": "---\ndescription: Lore\nuser-invocable: false\n---\nLore",
  });
  symlinkSync(join(directoryWith({ "far.md": "Outside" }), "far.md"), join(cwd, ".claude/commands/far.md"));
  const gateway = await testGateway();
  const { client } = gateway;
  const { id } = await client.create({ cwd });
  const list = await client.commands(id);
  expect(list.commands.map(({ name }) => name)).toEqual(["fix", "git:status", "plain", "ship", "zero"]);
  expect(list.commands[0]).toEqual({ name: "fix", description: "Fix it", hint: "[issue]", source: "file" });
  expect(list.warnings).toEqual([
    expect.stringMatching(/broken.md: .*closing/),
    expect.stringMatching(/far.md: .*outside/),
  ]);
  expect(await client.commandsIn({ cwd })).toEqual(list);
  for (const [typed, text] of [
    ['/fix "a b" $2$&', 'Fix a b as $2$& for $5.00: "a b" $2$&'],
    ["/FIX it's", "Fix it's as  for $5.00: it's"],
    ["/zero a b c", "b after a, and c"],
    ["/plain and short", "Be plain.\n\nand short"],
    ["/git:status", expect.stringMatching(/!`touch ran`\n\n.*Run those first/)],
    ["/ship v2", expect.stringMatching(/^\/ship v2\n\n.*skills\/ship.*\nRun awk '\{print \$1\}' on v2$/)],
  ]) {
    expect((await client.expand(id, { text: typed })).text, typed).toEqual(text);
  }
  for (const text of ["/quiet", "/far", "/etc/hosts is empty", " /fix"]) {
    expect(await client.expand(id, { text })).toEqual({ command: null, text, attachments: [] });
  }
  expect(await client.get(id)).toMatchObject({ awake: false, head: 1 });

  const ada = (await gateway.owner("ada")).client;
  await expect(ada.commandsIn({ cwd })).rejects.toMatchObject({ code: "forbidden" });
  await expect(ada.pathsIn({ cwd })).rejects.toMatchObject({ code: "forbidden" });
  expect([await ada.pathsIn(), (await ada.commands((await ada.create()).id)).commands]).toEqual([[], []]);
});

test("paths complete, and a mention attaches a file of the session's own workspace and no other", async () => {
  const cwd = directoryWith({
    ".gitignore": "dist\n",
    "dist/main.js": "",
    "src/main.ts": "before",
    "src/deep/domain.ts": "",
    "my notes.md": "notes",
    "big.txt": "x".repeat(2000),
  });
  symlinkSync(join(directoryWith({ far: "Outside" }), "far"), join(cwd, "link"));
  const { client } = await testGateway({ settings: { limits: { attachmentBytes: 1000 } } });
  const { id } = await client.create({ cwd });
  expect(await client.paths(id, { query: "main" })).toEqual(["src/main.ts", "src/deep/domain.ts"]);
  expect(await client.pathsIn({ cwd, query: "src/", limit: 2 })).toEqual(["src/deep/", "src/main.ts"]);
  expect(await client.paths(id, { query: "SDD" })).toEqual(["src/deep/domain.ts"]);

  const attached = async (session: string, text: string) =>
    (await client.expand(session, { text })).attachments.map(({ name, data }) => `${name}=${atob(data)}`);
  const text = 'See (@src/main.ts:3), @"my notes.md" and @src/main.ts. Not @link, @src, @types/node or a@big.txt';
  expect(await attached(id, text)).toEqual(["src/main.ts=before", "my notes.md=notes"]);
  await expect(attached(id, "@big.txt")).rejects.toThrow(/Can't attach big.txt: .*limit/);

  const fork = await client.fork(id);
  writeFileSync(join(cwd, "src/main.ts"), "after");
  expect(await client.paths(fork.id, { query: "src/m", limit: 1 })).toEqual(["src/main.ts"]);
  expect(await attached(fork.id, "@src/main.ts")).toEqual(["src/main.ts=before"]);
});
