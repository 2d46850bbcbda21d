import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { openSqliteFile } from "../../src/store/sqlite/open-file.js";
import { MIGRATIONS, migrate } from "../../src/store/sqlite/schema.js";
import { checkStore } from "../../src/transfer/doctor/store-checks.js";
import { tempDir } from "../support/temp.js";
import { type Bench, line, transferBench } from "./bench.js";

// What each released version wrote, made by scripts/make-golden.js. When this fails, fix the code and not the fixture.
const golden = fileURLToPath(new URL("../fixtures/golden", import.meta.url));

describe.each(readdirSync(golden).filter((name) => /^\d/.test(name)))(
  "what version %s wrote opens whole",
  (version) => {
    const expected = JSON.parse(readFileSync(join(golden, version, "expected.json"), "utf8"));

    async function expectWhole(bench: Bench) {
      const { sessions, settings } = bench.runtime;
      const run = async (command: string) => (await sessions.exec("golden", { command })).output.trim();
      expect((await checkStore(settings, false)).map(({ status }) => status)).toEqual(["ok", "ok"]);
      const [picture] = await bench.runtime.messages("golden");
      const [delegated, long] = await bench.runtime.calls("golden");
      expect((await sessions.content("golden", picture!.seq)).mediaType).toBe("image/png");
      expect(await bench.lines(delegated!.child!)).toEqual(["user: Describe it", "assistant: One pixel."]);
      expect(Buffer.from((await sessions.content("golden", long!.seq!)).bytes).toString()).toContain("\n6000\n");
      expect(await sessions.search("picture")).not.toEqual([]);
      expect(await sessions.schedules("golden")).toMatchObject([{ prompt: "Look again", paused: expect.any(String) }]);
      expect(await run("echo $(greet) $GOLDEN $(cat notes.txt ../notes.txt)")).toBe("hello kept two one");
      expect((await bench.runtime.ask("golden", "Still there?")).outcome).toBe("completed");
      await sessions.rewind("golden", { to: expected.early });
      expect(await run("ls")).toBe("notes.txt");
    }

    test("a home", async () => {
      const home = tempDir();
      execFileSync("tar", ["-xzf", join(golden, version, "home.tar.gz"), "-C", home]);
      const bench = await transferBench({ settings: { home } });
      for (const name of ["golden", "branch"]) expect(await bench.runtime.messages(name)).toMatchObject(expected[name]);
      expect(await bench.runtime.sessions.file("branch", "notes.txt")).toMatchObject({ text: "forked\n" });
      await expectWhole(bench);
      const db = openSqliteFile(join(home, "perdure.db"));
      expect(() => migrate(db, MIGRATIONS.slice(0, 1))).toThrow(/newer Perdure.*reads up to 1/);
      db.close();
    });

    test("a bundle", async () => {
      const bench = await transferBench();
      await bench.importFile(join(golden, version, "session.perdure"), { trust: true });
      expect(await bench.lines("golden")).toEqual(expected.golden.map(line));
      await expectWhole(bench);
    });
  },
);
