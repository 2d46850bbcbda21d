import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { missingPostgres, startPostgres } from "../support/postgres.js";
import { missing } from "../support/programs.js";
import { blocksOf, PAGES, read } from "./pages.js";
import { createReader, type Reader } from "./reader.js";

interface Plan {
  /** What the page takes for granted. */
  given?: (reader: Reader) => Promise<unknown>;
  skip?: boolean;
  /** For each of its js and sh examples in turn, what it must print, the file that it is, or why it is not run here. */
  examples: (RegExp | { endless: RegExp } | { saveAs: string } | { notRun: string })[];
}

function transcript(sessionId: string, content: string) {
  const message = { role: "user", content };
  return `${JSON.stringify({ type: "user", uuid: "u1", parentUuid: null, sessionId, timestamp: "2026-01-01T09:00:00Z", message })}\n`;
}

const session = (name: string) => `perdure run --name ${name} --approve auto "Make the failing test pass"`;

/** manual.test.ts checks the `perdure` commands and flags of those that are not run. */
const PLANS: Record<string, Plan> = {
  "docs/agents.md": { examples: [/"city":"Lisbon","degrees":21,"unit":"C"/] },
  "docs/hooks.md": { examples: [/waiting\nDone: Refunded order 1017/] },
  "docs/backup.md": { given: (reader) => reader.run(session("work")), examples: [/1 session/, /1 session/] },
  "docs/storage.md": { given: (reader) => reader.run(session("old-session")), examples: [/[Ff]reed/] },
  "docs/chat.md": {
    given: async (reader) => {
      reader.write("README.md", "Hello");
      await reader.run("git init -q");
    },
    examples: [
      { notRun: "It waits for a person at a terminal. test/chat drives one." },
      /You said: Summarise README\.md[\s\S]*\?\? README\.md/,
    ],
  },
  "docs/checkpoints.md": {
    given: (reader) => reader.run(session("main")),
    examples: [/\[8\][\s\S]*\+Try it with SQLite instead/],
  },
  "docs/cli.md": { examples: [/\+Make the failing test pass[\s\S]*You said: Now update the docs/] },
  "docs/client.md": {
    given: (reader) => reader.serve(),
    examples: [/idle You said: Hello/, /You said: Tell me a story/],
  },
  "docs/deployment.md": {
    skip: missingPostgres(),
    given: async (reader) => {
      const postgres = await startPostgres();
      onTestFinished(() => postgres.remove());
      await reader.run(session("work"));
      reader.env.CLUSTER_DATABASE = await postgres.createDatabase();
      reader.env.PERDURE_BLOB_URL = `file://${reader.cwd}/blobs`;
    },
    examples: [
      { notRun: "It names your own servers, and listens beyond loopback. test/cluster starts such nodes." },
      { notRun: "It needs Docker." },
      /1 session/,
    ],
  },
  "docs/durable-tools.md": { examples: [/^Mailed about re_17\nwaiting\nThe money is back/] },
  "docs/testing.md": { examples: [/Survived \d\d crashes/] },
  "docs/guide.md": {
    given: async (reader) => {
      reader.write("package.json", '{"type": "module"}');
      symlinkSync(join(reader.cwd, "../../node_modules"), join(reader.cwd, "node_modules"));
      reader.env.PORT = "0";
    },
    examples: [
      { notRun: "It needs a registry. scripts/check-package.js installs the tarball." },
      { saveAs: "agents.js" },
      /Order 17 was shipped/,
      { saveAs: "agents.js" },
      /^waiting\nStaff allow .*250.*\nshop: pay .*\nshop: restock .*\nshop: mail customer-1 .*\n{ resolved: true }\n$/,
      { notRun: "It needs a registry." },
      { saveAs: "server.js" },
      { endless: /Open http/ },
    ],
  },
  "docs/observability.md": {
    skip: missing("curl"),
    given: (reader) => reader.serve(),
    examples: [/name: 'chat fake'[\s\S]*name: 'invoke_agent'/, /perdure_runs_total{outcome="completed"} \d/],
  },
  "docs/serving.md": { examples: [/201 user:17/] },
  "docs/use-chat.md": { given: (reader) => reader.serve(), examples: [/You said: Hello/] },
  "docs/http.md": {
    skip: missing("curl"),
    given: (reader) => reader.serve(),
    examples: [{ endless: /"name":"demo"[\s\S]*"text":"You said: Hello"[\s\S]*event: caught_up/ }],
  },
  "docs/cost.md": { examples: [/You said: Hello/] },
  "docs/library.md": { examples: [/You said: Where did we leave off/, /"city":"Lisbon","celsius":21/] },
  "docs/models.md": {
    given: async (reader) => reader.write("listed.txt", ""),
    examples: [/You said: Hello/, /listed\.txt/],
  },
  "docs/owners.md": {
    skip: missing("curl"),
    given: async (reader) => {
      const url = await reader.serve();
      const headers = { authorization: `Bearer ${reader.env.PERDURE_TOKEN}` };
      const post = (path: string, body: string) => fetch(`${url}/v1/${path}`, { method: "POST", headers, body });
      await post("sessions", '{"name": "builds"}');
      const { path, secret } = await (await post("sessions/builds/webhooks", "{}")).json();
      Object.assign(reader.env, { ADDRESS: url + path, SECRET: secret });
    },
    examples: [/alice[\s\S]*[Rr]evoked/, /\/hooks\/hook-/, /{"seq":\d+}/],
  },
  "docs/projects.md": {
    given: async (reader) => reader.write("spec.md", "A calculator."),
    examples: [/add +verified/],
  },
  "docs/schedules.md": {
    given: (reader) => reader.run(session("builds")),
    examples: [/0 9 \* \* 1-5.*Check last night/],
  },
  "docs/state.md": {
    given: (reader) => reader.serve(),
    examples: [/You said: Hello/, /You said: Hello/, /You said: And now\?/],
  },
  "docs/transfer.md": {
    given: (reader) => {
      reader.write("../.claude/projects/app/one.jsonl", transcript("one", "Found by itself"));
      reader.write("chat.jsonl", transcript("two", "Named as a file"));
      return reader.run(session("work"));
    },
    examples: [/Found by itself[\s\S]*Named as a file[\s\S]*work\.perdure[\s\S]*work\.md/],
  },
};

test("every js and sh example in the manual has a plan", () => {
  const counted = PAGES.filter((page) => page.startsWith("docs/"))
    .map((page) => [page, blocksOf(page, "js", "sh").length])
    .filter(([, count]) => count !== 0);
  const planned = Object.entries(PLANS).map(([page, { examples }]) => [page, examples.length]);
  expect(Object.fromEntries(planned)).toEqual(Object.fromEntries(counted));
  // An example under another name for these languages would be passed over.
  expect(PAGES.flatMap((page) => blocksOf(page, "bash", "shell", "console", "ts", "javascript"))).toEqual([]);
});

test("the guide arrives at examples/support", () => {
  const blocks = blocksOf("docs/guide.md", "js").map(({ text }) => text);
  for (const file of ["agents.js", "server.js"])
    expect(blocks).toContain(
      read(`examples/support/${file}`)
        .replace(/^\/\/.*\n/, "")
        .trim(),
    );
});

for (const [page, { given, skip, examples }] of Object.entries(PLANS)) {
  test.skipIf(skip)(`the examples in ${page} run`, async () => {
    const reader = await createReader();
    await given?.(reader);
    for (const [at, { text, lang }] of blocksOf(page, "js", "sh").entries()) {
      const expected = examples[at]!;
      if (expected instanceof RegExp) expect(await reader.run(text, lang)).toMatch(expected);
      else if ("endless" in expected) await reader.runUntil(text, expected.endless);
      else if ("saveAs" in expected) reader.write(expected.saveAs, text);
    }
  });
}
