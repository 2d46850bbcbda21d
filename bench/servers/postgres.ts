import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { quietPort } from "./ports.js";

const DEBIAN = "/usr/lib/postgresql";
export const POSTGRES_PLACES: string[] = existsSync(DEBIAN)
  ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin"))
  : [];

export interface Postgres {
  /** The URL of a new, empty database, or of a copy of the one at `like`. */
  createDatabase(like?: string): Promise<string>;
  /** As a crash would: nothing is written out first. */
  crash(): Promise<void>;
  start(): Promise<void>;
  pid(): number | undefined;
  remove(): Promise<void>;
}

export async function query<Row = Record<string, unknown>>(
  url: string,
  text: string,
  values: unknown[] = [],
): Promise<Row[]> {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/** A server of its own on loopback. `durable` leaves fsync on, which only a measurement needs. */
export async function startPostgres({
  durable = false,
  tls,
}: {
  durable?: boolean;
  tls?: { key: string; cert: string };
} = {}): Promise<Postgres> {
  const directory = mkdtempSync(join(tmpdir(), "perdure-pg-"));
  const id = (flag: string): number => Number(execFileSync("id", [flag, "nobody"]));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;
  if (user) chownSync(directory, user.uid, user.gid);
  const options = { ...user, cwd: directory, env: { PATH: [...POSTGRES_PLACES, process.env.PATH].join(delimiter) } };
  const data = join(directory, "data");
  const init = ["-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"];
  await promisify(execFile)("initdb", init, options);
  const port = await quietPort();
  const urlOf = (name: string): string => `postgres://postgres@127.0.0.1:${port}/${name}`;
  const settings = ["listen_addresses=127.0.0.1", `port=${port}`, "unix_socket_directories=", `fsync=${durable}`];
  if (tls) {
    for (const [name, text] of Object.entries({ "server.key": tls.key, "server.crt": tls.cert })) {
      writeFileSync(join(data, name), text, { mode: 0o600 });
      if (user) chownSync(join(data, name), user.uid, user.gid);
    }
    settings.push("ssl=on");
  }
  let databases = 0;
  let pid: number | undefined;
  let crash = async (): Promise<void> => {};

  async function start(): Promise<void> {
    const server = spawn("postgres", ["-D", data, ...settings.flatMap((line) => ["-c", line])], {
      ...options,
      stdio: "ignore",
    });
    pid = server.pid;
    const exited = once(server, "exit");
    const kill = (): boolean => server.kill("SIGQUIT");
    process.once("exit", kill);
    crash = async () => {
      process.off("exit", kill);
      kill();
      await exited;
    };
    while (!(await query(urlOf("postgres"), "SELECT").catch(() => false))) {
      if (server.exitCode !== null) throw new Error(`PostgreSQL did not start in ${directory}.`);
      await sleep(20);
    }
  }

  await start();
  return {
    start,
    pid: () => pid,
    crash: () => crash(),
    async createDatabase(like) {
      const name = `test_${++databases}`;
      const template = like ? new URL(like).pathname.slice(1) : "template0";
      await query(urlOf("postgres"), `CREATE DATABASE ${name} TEMPLATE ${template}`);
      return urlOf(name);
    },
    async remove() {
      await crash();
      rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
