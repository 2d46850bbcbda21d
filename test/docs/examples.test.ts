import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { missingPostgres, startPostgres } from "../support/postgres.js";
import { missing } from "../support/programs.js";
import { blocksOf, PAGES, read } from "./pages.js";
import { createReader, type Reader } from "./reader.js";

type Example = RegExp | { endless: RegExp } | { saveAs: string } | { notRun: string } | "starts the gateway";

interface Plan {
  /** What the page takes for granted. */
  given?: (reader: Reader) => unknown;
  /** For each of its js and sh examples in turn, what it must print, the file that it is, or why it is not run here. */
  examples: Example[];
  /** Uses a file that the page only defines. */
  afterwards?: (reader: Reader) => unknown;
}

interface Reading {
  skip?: boolean;
  /** One reader goes through these in order, so a page can use the gateway or the session of an earlier one. */
  pages: Record<string, Plan>;
}

function transcript(sessionId: string, content: string) {
  const message = { role: "user", content };
  return `${JSON.stringify({ type: "user", uuid: "u1", parentUuid: null, sessionId, timestamp: "2026-01-01T09:00:00Z", message })}\n`;
}

function post(reader: Reader, path: string, body: object) {
  const headers = { authorization: `Bearer ${reader.env.PERDURE_TOKEN}` };
  return fetch(`${reader.url}/v1/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
}

const SEND_NEWSLETTER = `
import { openRuntime } from "perdure";
import { scriptedModel } from "perdure/testing";
import { newsletter } from "./newsletter.mjs";

const model = scriptedModel([{ calls: [{ name: "newsletter" }] }, ({ results }) => "Sent " + results[0]]);
const runtime = await openRuntime({ model, tools: [newsletter((page) => (page < 3 ? 50 : 0), 1)] });
console.log((await runtime.session("news").ask("Send it")).text);
await runtime.close();`;

/** manual.test.ts checks the `perdure` commands and flags of the examples that are not run. */
const READINGS: Record<string, Reading> = {
  "the command line": {
    pages: {
      "docs/cli.md": { examples: [/\+Make the failing test pass[\s\S]*You said: Now update the docs/] },
      "docs/checkpoints.md": {
        examples: [
          /\[8\][\s\S]*\+Try it with SQLite instead/,
          /--expect \w+[\s\S]*--expect \w+/,
          /(completed.*\n.*){2}/,
        ],
      },
      "docs/transfer.md": {
        given(reader) {
          reader.write("../.claude/projects/app/one.jsonl", transcript("one", "Found by itself"));
          reader.write("chat.jsonl", transcript("two", "Named as a file"));
        },
        examples: [/Found by itself[\s\S]*Named as a file[\s\S]*fix\.perdure[\s\S]*fix\.md/],
      },
      "docs/backup.md": { examples: [/7 sessions/, /7 sessions/] },
      "docs/storage.md": { examples: [/[Ff]reed/] },
      "docs/cost.md": { examples: [/You said: Hello/] },
      "docs/models.md": {
        given: (reader) => reader.write("listed.txt", ""),
        examples: [/You said: Hello/, /listed\.txt/],
      },
    },
  },
  "the gateway": {
    skip: missing("curl"),
    pages: {
      "docs/first-gateway.md": {
        examples: ["starts the gateway", /"owner":"alice"[\s\S]*"text":"You said: Hello"/, /1 session/],
      },
      "docs/http.md": {
        examples: [{ endless: /"name":"demo"[\s\S]*"text":"You said: Hello"[\s\S]*event: caught_up/ }],
      },
      "docs/client.md": { examples: [/idle You said: Hello/, /You said: Tell me a story/] },
      "docs/use-chat.md": { examples: [/You said: Hello/] },
      "docs/openai.md": { examples: [/You said: Hello/, /You said: And now\?/] },
      "docs/owners.md": { examples: [/alice[\s\S]*[Rr]evoked/] },
      "docs/webhooks.md": {
        async given(reader) {
          await post(reader, "sessions", { name: "builds" });
          const { path, secret } = await (await post(reader, "sessions/builds/webhooks", {})).json();
          Object.assign(reader.env, { ADDRESS: reader.url + path, SECRET: secret });
        },
        examples: [/\/hooks\/hook-/, /{"seq":\d+}/],
      },
      "docs/schedules.md": { examples: [/0 9 \* \* 1-5.*Check last night/] },
      "docs/observability.md": {
        examples: [/name: 'chat fake'[\s\S]*name: 'invoke_agent'/, /perdure_runs_total{outcome="completed"} \d/],
      },
      "docs/chat.md": {
        async given(reader) {
          reader.write("README.md", "Hello");
          await reader.run("git init -q");
        },
        examples: [
          { notRun: "It waits for a person at a terminal. test/chat drives one." },
          /You said: Summarise README\.md[\s\S]*\?\? README\.md/,
        ],
      },
      "docs/projects.md": { given: (reader) => reader.write("spec.md", "A calculator."), examples: [/add +verified/] },
    },
  },
  "the library": {
    pages: {
      "docs/library.md": { examples: [/You said: Where did we leave off/, /"city":"Lisbon","celsius":21/] },
      "docs/agents.md": {
        examples: [/"city":"Lisbon","degrees":21,"unit":"C"/, { saveAs: "agents.mjs" }, /You said: Hello/],
      },
      "docs/hooks.md": { examples: [/waiting\nDone: Refunded order 1017/] },
      "docs/testing.md": { examples: [/Survived \d\d crashes/] },
      "docs/serving.md": { examples: [/201 user:17/] },
      "docs/state.md": { examples: [/You said: Hello/] },
    },
  },
  "durable tools": {
    pages: {
      "docs/durable-tools.md": {
        examples: [/^Mailed about re_17\nwaiting\nThe money is back/, { saveAs: "newsletter.mjs" }],
        afterwards: async (reader) => expect(await reader.run(SEND_NEWSLETTER, "js")).toBe("Sent 100\n"),
      },
    },
  },
  "the guide": {
    pages: {
      "docs/guide.md": {
        given(reader) {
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
    },
  },
  "a cluster": {
    skip: missingPostgres(),
    pages: {
      "docs/deployment.md": {
        async given(reader) {
          const postgres = await startPostgres();
          onTestFinished(() => postgres.remove());
          await reader.run('perdure run --approve auto "Make the failing test pass"');
          reader.env.CLUSTER_DATABASE = await postgres.createDatabase();
          reader.env.PERDURE_BLOB_URL = `file://${reader.cwd}/blobs`;
        },
        examples: [
          { notRun: "It names your own servers, and listens beyond loopback. test/cluster starts such nodes." },
          { notRun: "It needs Docker." },
          /1 session/,
        ],
      },
    },
  },
};

test("every js and sh example in the manual has a plan", () => {
  const counted = PAGES.filter((page) => page.startsWith("docs/"))
    .map((page) => [page, blocksOf(page, "js", "sh").length])
    .filter(([, count]) => count !== 0);
  const planned = Object.values(READINGS).flatMap(({ pages }) =>
    Object.entries(pages).map(([page, { examples }]) => [page, examples.length]),
  );
  expect(Object.fromEntries(planned)).toEqual(Object.fromEntries(counted));
  // An example under another name for these languages would be passed over.
  // The recipes change the source, and so can't run here.
  const manual = PAGES.filter((page) => !page.startsWith("docs/recipes/"));
  expect(manual.flatMap((page) => blocksOf(page, "bash", "shell", "console", "ts", "javascript"))).toEqual([]);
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

for (const [name, { skip, pages }] of Object.entries(READINGS)) {
  test.skipIf(skip)(`the examples about ${name} run`, async () => {
    const reader = await createReader();
    for (const [page, { given, examples, afterwards }] of Object.entries(pages)) {
      await given?.(reader);
      for (const [at, { text, lang }] of blocksOf(page, "js", "sh").entries()) {
        const expected = examples[at]!;
        if (expected === "starts the gateway") await reader.serve(text);
        else if (expected instanceof RegExp) expect(await reader.run(text, lang), page).toMatch(expected);
        else if ("endless" in expected) await reader.runUntil(text, expected.endless);
        else if ("saveAs" in expected) reader.write(expected.saveAs, text);
      }
      await afterwards?.(reader);
    }
  });
}
