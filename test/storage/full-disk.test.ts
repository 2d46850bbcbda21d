import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { BIN, createCli } from "../support/cli.js";
import { missing } from "../support/programs.js";

/** A shell in which `$DISK` is a file system of 32 MB that holds the home and the project. */
function smallDisk() {
  const cli = createCli({ PERDURE_MODEL: "offline" });
  const [disk, out] = [join(cli.root, "disk"), join(cli.root, "out")];
  mkdirSync(disk);
  const mount = [
    "--dev-bind",
    "/",
    "/",
    "--die-with-parent",
    "--unshare-pid",
    "--proc",
    "/proc",
    "--size",
    `${32 << 20}`,
    "--tmpfs",
    disk,
  ];
  const env = { ...cli.env, DISK: disk, PERDURE_HOME: join(disk, "home"), ELSEWHERE: cli.root };
  const shell = spawn("bwrap", [...mount, "bash"], { env, stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void shell.kill("SIGKILL"));
  const lines = createInterface({ input: shell.stdout });
  shell.stdin.write(`perdure() { "${process.execPath}" "${BIN}" "$@"; }; mkdir $DISK/project; cd $DISK/project\n`);
  async function run(command: string, code = 0) {
    shell.stdin.write(`{ ${command}\n} > ${out} 2>&1 < /dev/null; echo $?\n`);
    const [status] = await once(lines, "line");
    const output = readFileSync(out, "utf8");
    expect(Number(status), `${command}\n${output}`).toBe(code);
    return output;
  }
  async function full(command: string, code = 0) {
    expect(await run("cat /dev/zero >> $DISK/ballast 2> /dev/null; stat -f -c %f $DISK")).toBe("0\n");
    return run(command, code);
  }
  return { cli, run, full };
}

test.skipIf(missing("bwrap"))("with no byte free, reading and every way out work", async () => {
  const { cli, run, full } = smallDisk();
  await run("echo kept > notes; perdure run --name kept 'remember the zebra'; perdure exec kept true");
  await run("perdure run --name old hello; perdure exec old 'head -c 3000000 /dev/urandom > junk; seq 90000'");
  await run("rm junk; head -c 4000000 /dev/urandom > big; perdure exec kept true; head -c 900000 /dev/urandom > new");

  expect(await full("perdure list")).toContain("kept");
  expect(await full("perdure show kept")).toContain("zebra");
  await full("perdure search zebra");
  expect(await full("perdure doctor | grep store")).toMatch(/^ok/);
  expect(await full("perdure run -s kept more", 1)).toContain("no room");
  expect(await full("perdure export kept -o $ELSEWHERE/kept.perdure")).toContain("last checkpoint");
  expect(await full("perdure backup $ELSEWHERE/backup")).not.toContain("warning");
  await full("perdure delete old --yes");
  // The snapshot of `big` is larger than what there is to free, so there is no room to repack.
  const freed = /"bytes": ?(\d+)/.exec(await full("perdure gc --json"));
  expect(Number(freed?.[1])).toBeGreaterThan(3_000_000);
  expect(await full("perdure exec kept 'cat /dev/zero > more; ls'")).toContain("no checkpoint");
  expect(await full("perdure exec kept rm big")).toContain("no checkpoint");
  await run("test ! -e big && perdure run -s kept more && rm $DISK/ballast");
  expect(await run("perdure doctor | grep -i 'snapshot\\|store'")).not.toMatch(/missing|damaged/);

  const log = join(cli.root, "serve");
  await run(`: > ${log}; perdure serve --port 0 > ${log} 2>&1 &`);
  await expect.poll(() => readFileSync(log, "utf8")).toMatch(/http:\S+\s/);
  const ready = async () => (await fetch(`${/http:\S+/.exec(readFileSync(log, "utf8"))}/readyz`)).status;
  expect(await ready()).toBe(200);
  await full("perdure list");
  expect(await ready()).toBe(503);
  expect(await full("perdure exec kept rm ../ballast")).toContain("no checkpoint");
  expect(await ready()).toBe(200);

  await cli.json(["import", join(cli.root, "kept.perdure")]);
  expect(await cli.json(["exec", "kept", "cat notes"])).toMatchObject({ output: "kept\n" });
});

test.skipIf(missing("bwrap"))("a home from 0.1.0, which has no reserve, can be read and taken elsewhere", async () => {
  const { run, full } = smallDisk();
  const archive = join(import.meta.dirname, "../fixtures/golden/0.1.0/home.tar.gz");
  await run(`mkdir -m 700 $PERDURE_HOME; tar --no-same-owner -xzf ${archive} -C $PERDURE_HOME`);
  const [id] = /session-[\w-]+/.exec(await full("perdure list --all --json"))!;
  await full(`perdure show ${id}`);
  await full(`perdure export ${id} -o $ELSEWHERE/old.perdure`);
  expect(await full("perdure run hello", 1)).toContain("no room");
  expect(await run("rm $DISK/ballast; perdure run hello; perdure list --all --json")).toContain(id);
});
