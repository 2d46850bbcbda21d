import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, type TestContext, test } from "vitest";
import { createClient } from "../../src/client/index.js";
import { createCli } from "../support/cli.js";
import { type Script, startFakeProvider } from "../support/fake-provider.js";
import { missingPostgres, type Postgres, query, startPostgres } from "../support/postgres.js";

// What each release left when it was killed, made by scripts/make-unfinished.js. When this fails, fix the code and not the fixture.
const FIXTURES = join(import.meta.dirname, "../fixtures/unfinished");
const TOKEN = "the-token-of-this-test";

const model: Script = ({ messages, results }) => {
  const feature = /Feature (\w):/.exec(messages.map(({ text }) => text).join())?.[1];
  if (results.length > 0 || !feature) return `Done: ${results.join()}`;
  return { calls: [{ name: "shell", args: { command: `echo ok > ${feature}` } }] };
};

let postgres: Postgres | undefined;
afterAll(() => postgres?.remove());

describe.each(readdirSync(FIXTURES).filter((name) => /^\d/.test(name)))(
  "what %s left unfinished goes on",
  (version) => {
    async function unpack(name: string, { skip }: TestContext) {
      const provider = await startFakeProvider(model);
      onTestFinished(provider.close);
      const cli = createCli({ ...provider.env, PERDURE_TOKEN: TOKEN });
      execFileSync("tar", ["--no-same-owner", "-xzf", join(FIXTURES, version, `${name}.tar.gz`), "-C", cli.root]);
      const madeAt = statSync(join(cli.root, name === "project" ? "app" : "access.json")).mtimeMs;
      skip(madeAt > Date.now(), "This machine's clock is before the fixture's timers and leases.");
      return { cli, provider, read: (file: string) => readFileSync(join(cli.root, file), "utf8") };
    }

    async function goOn({ cli, provider, read }: Awaited<ReturnType<typeof unpack>>, env = {}) {
      const { url } = await cli.serve(["--agents", join(FIXTURES, "agents.js")], { env });
      const client = createClient({ url, token: TOKEN });
      const run = async (session: string, command: string) => (await client.exec(session, { command })).output;
      const last = async (session: string) => (await client.messages(session)).messages.at(-1)?.text;

      // The gateway takes these two up unasked.
      await expect.poll(() => last("cut")).toMatch(/^Done: .*outcome is unknown/s);
      await expect.poll(() => last("timer")).toMatch(/^Done/);
      const { messages } = await client.messages("timer");
      expect(messages.filter(({ text }) => text.includes("Look again"))).toHaveLength(1);
      // What a cut-off command wrote is on its node, and in no dump.
      expect(await run("cut", "cat ran 2> /dev/null")).toBe("PERDURE_DATABASE_URL" in env ? "" : "once\n");

      expect(await run("work", "echo $KEPT $(cat notes)")).toBe("yes one\n");
      expect(await client.jobs("work")).toMatchObject([{ name: "server", status: "running" }]);
      expect(await run("branch", "echo $KEPT $(cat notes)")).toBe("yes forked\n");

      const [approval] = (await client.get("asks")).pending;
      await client.settle("asks", approval!.id, { allow: true });
      expect((await client.wait("asks")).outcome).toBe("completed");
      expect(await client.file("asks", "notes")).toMatchObject({ text: "allowed\n" });

      const { token, webhook } = JSON.parse(read("access.json"));
      expect((await createClient({ url, token }).list()).sessions).toMatchObject([{ name: "hers", owner: "alice" }]);
      const headers = { authorization: `Bearer ${webhook.secret}` };
      expect((await fetch(url + webhook.path, { method: "POST", headers, body: "Built" })).status).toBe(202);

      if (version !== "0.1.0") {
        await client.admin.emit("paid:17", "Confirmed.");
        await expect.poll(() => last("bank")).toBe("Done: Paid from /tmp/perdure-unfinished/home. Confirmed.");
        const [{ session, id }] = (await client.admin.approvals()) as [{ session: string; id: string }];
        await client.admin.emit("paid:1017", "Confirmed.");
        await client.admin.settleApproval(session, id, { allow: true });
        await expect.poll(() => last("staff")).toBe(`Done: Paid from ${cli.home}. Confirmed.`);
      }
      expect(provider.violations).toEqual([]);
    }

    test("a home", async (context) => goOn(await unpack("home", context)));

    test.skipIf(missingPostgres())("a PostgreSQL database", async (context) => {
      const left = await unpack("postgres", context);
      postgres ??= await startPostgres();
      const database = await postgres.createDatabase();
      await query(database, left.read("dump.sql"));
      await goOn(left, { PERDURE_DATABASE_URL: database, PERDURE_BLOB_URL: `file://${left.cli.root}/blobs` });
    });

    test("a project", async (context) => {
      const { cli } = await unpack("project", context);
      const cwd = join(cli.root, "app");
      const before = await cli.json(["project", "status"], { cwd });
      expect(before.features).toMatchObject(["verified", "interrupted", "pending"].map((status) => ({ status })));
      const after = await cli.json(["project", "run", "--approve", "auto"], { cwd });
      expect([after.passing, after.features[0]]).toEqual([3, before.features[0]]);
      const subjects = execFileSync("git", ["log", "--reverse", "--format=%s"], { cwd, encoding: "utf8" });
      expect(subjects).toBe("Start\nFeature a: Make a\nFeature b: Make b\nFeature c: Make c\n");
    });
  },
);
