import { execFileSync } from "node:child_process";
import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { marked } from "marked";
import { expect, test } from "vitest";
import { markdownOf } from "../../src/transfer/export/markdown.js";
import { createCli } from "../support/cli.js";
import { jsonl, transferBench } from "./bench.js";
import { claude, codex, pi } from "./records.js";

test("beside a running gateway: import finds the usual folders, and export, backup and doctor work", async () => {
  const cli = createCli({ PERDURE_MODEL: "offline" });
  execFileSync("git", ["init", "-q"], { cwd: cli.cwd });
  const files = {
    ".claude/projects/-p/s1.jsonl": jsonl([claude.user("a", null, "from claude", { cwd: cli.cwd }), "{"]),
    ".claude/projects/-p/opened-only.jsonl": jsonl([{ type: "summary", summary: "x", leafUuid: "y" }]),
    ".codex/sessions/2026/03/01/rollout-1.jsonl": jsonl([codex.meta(), ...codex.prompt("from codex")]),
    ".pi/agent/sessions/--p--/1.jsonl": jsonl([pi.header(), pi.user("from pi")]),
  };
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cli.env.HOME, name)), { recursive: true });
    writeFileSync(join(cli.env.HOME, name), content);
  }
  await cli.serve();
  const found = await cli.run(["import", "--json"]);
  const { sessions, warnings } = JSON.parse(found.stdout);
  expect(found.stderr).toMatch(/Claude Code: 2 transcripts.*\nCodex: 1 transcript.*\npi: 1 transcript/);
  expect(sessions.map(({ title }: { title: string }) => title)).toEqual(["from claude", "from codex", "from pi"]);
  expect(warnings).toEqual([expect.stringContaining("s1.jsonl, line 2")]);

  const { id } = sessions[0];
  const [exported, backup, doctor, refused] = await Promise.all([
    cli.json(["export", id]),
    cli.json(["backup", join(cli.root, "backup")]),
    cli.json(["doctor"]),
    cli.json(["import", join(cli.cwd, ".git", "config")], { code: 2 }),
  ]);
  expect(exported.warnings).toEqual([expect.stringContaining("secrets"), expect.stringContaining("Git would track")]);
  expect(statSync(exported.file).mode & 0o777).toBe(0o600);
  expect([backup.sessions, doctor.ok, refused.error.code]).toEqual([3, true, "invalid"]);
});

test("in Markdown, what was said stays text, and long outputs are whole", async () => {
  const bench = await transferBench();
  const output = `\`\`\`\n# not a heading\n${"x".repeat(20_000)}middle${"x".repeat(20_000)}`;
  const id = await bench.import([
    pi.header(),
    pi.user("<img src=x> title"),
    pi.reply("**bold**\n```js\nleft open"),
    pi.user("![](http://127.0.0.1/pixel) [a](javascript:1)"),
    pi.message("assistant", [pi.call("1")]),
    pi.result("1", output),
  ]);
  let markdown = "";
  const { sessions } = bench.runtime;
  for await (const piece of markdownOf(sessions, await sessions.get(id))) markdown += piece;
  const html = await marked.parse(markdown);
  expect(html.match(/<(h\d|img|a|strong)\b/g)).toEqual(["<h1", "<h2", "<h2", "<strong", "<h2", "<h2", "<h3"]);
  expect(markdown).toContain(output);
});
