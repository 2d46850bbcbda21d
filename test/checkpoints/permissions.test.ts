import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { filesOf, machine, put, sh, sharedBlobs } from "../support/snapshots.js";
import { tempDir } from "../support/temp.js";
import { transferBench } from "../transfer/bench.js";
import { headOf, project } from "./support.js";

const PRIVATE = { key: "600", vault: "700", "vault/plain": "644", "vault/run": "700", team: "640", frozen: "400" };
const MAKE = `mkdir vault; for f in key vault/plain vault/run team frozen; do echo secret > $f; done
  ${Object.entries(PRIVATE)
    .map(([path, bits]) => `chmod ${bits} ${path}`)
    .join("; ")}`;

function bitsIn(root: string, paths: object = PRIVATE) {
  const bits = (path: string) => (statSync(join(root, path)).mode & 0o777).toString(8);
  return Object.fromEntries(Object.keys(paths).map((path) => [path, bits(path)]));
}

function useUmask(mask: number) {
  const before = process.umask(mask);
  onTestFinished(() => void process.umask(before));
}

test.each(["rm -rf key vault team frozen", "chmod -R a+rw .; chmod a+x vault", "rm key; echo open > key"])(
  "a rewind after `%s` makes private files private again",
  async (command) => {
    useUmask(0o022);
    const { runtime, id, cwd } = await project("none");
    await runtime.shell(id, MAKE);
    const to = await headOf(runtime, id);
    await runtime.shell(id, `${command}; chmod 644 vault/plain`);
    await runtime.sessions.rewind(id, { to });
    expect(bitsIn(cwd)).toEqual(PRIVATE);
    expect((await runtime.sessions.diff(id, { to })).files).toEqual([]);
  },
);

test("private files stay private in a fork, after apply, and through export and import, whatever the umask", async () => {
  useUmask(0o000);
  const [here, there] = [await transferBench(), await transferBench()];
  const { runtime } = here;
  const { sessions } = runtime;
  sh(put(runtime.cwd, { ".gitignore": "cache\n", "cache/token": "", open: "" }), "chmod 700 cache; chmod 600 cache/*");
  const id = await runtime.create();
  const fork = await sessions.fork(id);
  await sessions.exec(fork.id, { command: `${MAKE}; chmod 600 open` });
  const ignored = { cache: "700", "cache/token": "600" };
  expect(bitsIn(fork.workspace, ignored)).toEqual(ignored);
  expect((await sessions.diff(fork.id)).files.map(({ path }) => path).join()).toBe(
    "frozen,key,team,vault/plain,vault/run",
  );
  await sessions.apply(fork.id);
  const expected = { ...PRIVATE, open: "600" };
  expect(bitsIn(runtime.cwd, expected)).toEqual(expected);

  const second = await sessions.fork(id);
  await sessions.exec(second.id, { command: "echo new > vault/new" });
  expect(bitsIn(second.workspace, expected)).toEqual(expected);
  const to = tempDir();
  await sessions.apply(second.id, { to });
  expect(bitsIn(to, { vault: "" })).toEqual({ vault: "700" });

  const imported = await there.importFile(await here.export(id));
  await there.runtime.sessions.exec(imported, { command: "true" });
  expect(bitsIn((await there.runtime.sessions.get(imported)).workspace, expected)).toEqual(expected);
});

test("another machine gets the same permissions, and no file that lists them", async () => {
  useUmask(0o022);
  const [blobs, root] = [sharedBlobs(), tempDir()];
  sh(root, MAKE);
  const [snapshot, there] = [await machine({ blobs }).snap(root), machine({ blobs })];
  expect((await there.fill(there.managed("a"), snapshot)).notes).toEqual([]);
  expect([bitsIn(there.managed("a")), filesOf(there.managed("a"))]).toEqual([PRIVATE, filesOf(root)]);
  expect(await there.view(snapshot, "")).toMatchObject({ entries: { length: 4 } });
});

test("a fork made under a strict umask does not close its parent's files", async () => {
  useUmask(0o022);
  const { runtime, id, cwd } = await project("none", { edited: "", "folder/same": "" });
  const fork = await runtime.sessions.fork(id);
  process.umask(0o077);
  await runtime.sessions.exec(fork.id, { command: "echo new > edited" });
  expect(await runtime.sessions.apply(fork.id)).toMatchObject({ files: ["edited"] });
  const expected = { edited: "644", folder: "755", "folder/same": "644" };
  expect(bitsIn(cwd, expected)).toEqual(expected);
});
