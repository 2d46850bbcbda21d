import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fixture, git, noBubblewrap, put, run } from "../fixture.suite.js";

const PNPM = realpathSync(join(import.meta.dirname, "../../../node_modules/pnpm"));

test.skipIf(noBubblewrap)("pnpm add in a folder of a monorepo fails with advice that works", async () => {
  const { root, user, open } = fixture("bubblewrap", (settings) => {
    settings.mounts = [{ path: PNPM, writable: false }];
  });
  put(user, { ".npmrc": "offline=true\nupdate-notifier=false\n" });
  put(root, {
    "package.json": "{}",
    "pnpm-workspace.yaml": "packages: [packages/*]\n",
    "packages/app/package.json": '{"name": "app"}',
    "packages/words/package.json": '{"name": "words", "version": "1.0.0"}',
  });
  git(root, "init", "-q");
  const workspace = await open({ ref: { kind: "directory", path: join(root, "packages/app") } });
  const pnpm = (command, host = false) =>
    run(workspace, command.replace("pnpm", `node ${PNPM}/bin/pnpm.cjs`), { host });
  const failed = await pnpm("pnpm add words@workspace:*");
  expect(failed.notes.join(), failed.output).toContain(`start a session in ${root}.`);
  put(root, { "packages/app/package.json": '{"name": "app", "dependencies": {"words": "workspace:*"}}' });
  expect(await pnpm(/`(.*)`/.exec(failed.notes.join())![1], true)).toMatchObject({ exitCode: 0 });
  expect(await pnpm("pnpm install && ls node_modules/words/package.json")).toMatchObject({ exitCode: 0 });
  expect(readFileSync(join(root, "pnpm-lock.yaml"), "utf8")).toContain("link:../words");
});
