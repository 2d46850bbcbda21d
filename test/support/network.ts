import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { type AddressInfo, connect, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { quietPort } from "../../bench/servers/ports.js";
import { findProgram, missing } from "./programs.js";
import { tempDir } from "./temp.js";

/** On loopback, but not one of the three hosts that bypass a proxy unasked. */
export const REMOTE = "127.0.0.2";

export const missingProxy = () => missing("tinyproxy") || missing("openssl");
export const missingPooler = () => missing("pgbouncer", ["/usr/sbin"]);

function isOpen(port: number): Promise<boolean> {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(Boolean, () => false)
    .finally(() => socket.destroy());
}

/** Runs a server with its configuration file until the current test ends. It gives what the server has printed. */
async function startDaemon(program: string, flags: string[], config: string[], port: number) {
  const directory = tempDir();
  chmodSync(directory, 0o755);
  writeFileSync(join(directory, "config"), `${config.join("\n")}\n`);
  const child = spawn(program, [...flags, join(directory, "config")], { cwd: directory });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const exited = once(child, "exit");
  onTestFinished(async () => void (child.kill("SIGKILL") && (await exited)));
  await expect.poll(async () => child.exitCode !== null || (await isOpen(port))).toBe(true);
  expect(child.exitCode, output).toBeNull();
  return () => output;
}

export const PROXY_PASSWORD = "pass-for-the-proxy";

/** tinyproxy, which wants a login. `config` holds further lines of its file. */
export async function startProxy(...config: string[]) {
  const port = await quietPort();
  const lines = [`Port ${port}`, "Listen 127.0.0.1", "LogLevel Connect", `BasicAuth ana ${PROXY_PASSWORD}`, ...config];
  const output = await startDaemon("tinyproxy", ["-d", "-c"], lines, port);
  const host = `127.0.0.1:${port}`;
  const url = `http://ana:${PROXY_PASSWORD}@${host}`;
  /** Such as `CONNECT host:443` and `GET http://host/`. */
  const requests = () => [...output().matchAll(/Request \(.*?\): (\w+ \S+)/g)].map(([, line]) => line!);
  return {
    host,
    url,
    env: { HTTP_PROXY: url, HTTPS_PROXY: url },
    requests,
    saw: (start: string) => expect.poll(() => requests().filter((line) => line.startsWith(start))).not.toEqual([]),
  };
}

/** PgBouncer in front of a database. It gives the URL that leads through it. */
export async function startPooler(database: string, ...config: string[]): Promise<string> {
  const url = new URL(database);
  const port = await quietPort();
  const lines = ["[databases]", `* = host=127.0.0.1 port=${url.port} user=postgres`, "[pgbouncer]"];
  lines.push("listen_addr = 127.0.0.1", `listen_port = ${port}`, "unix_socket_dir =", "auth_type = any", ...config);
  // It refuses to run as root.
  const flags = process.getuid?.() === 0 ? ["-u", "nobody"] : [];
  await startDaemon(findProgram("pgbouncer", ["/usr/sbin"])!, flags, lines, port);
  url.port = String(port);
  return url.href;
}

/** A private CA, and a certificate from it for names such as `IP:127.0.0.2` and `DNS:localhost`. */
export function makeCertificate(...names: string[]) {
  const directory = tempDir();
  const make = (name: string, ...flags: string[]) => {
    const common = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`.split(" ");
    const files = ["-keyout", `${name}.key`, "-out", `${name}.pem`];
    execFileSync("openssl", [...common, ...files, ...flags], { cwd: directory, stdio: "pipe" });
  };
  make("ca");
  make("server", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", `subjectAltName=${names.join()}`);
  const read = (name: string) => readFileSync(join(directory, name), "utf8");
  return { caFile: join(directory, "ca.pem"), key: read("server.key"), cert: read("server.pem") };
}

/** Listens until the current test ends, and gives `host:port`. */
export async function listen(server: Server, host = REMOTE): Promise<string> {
  const sockets: Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, host), "listening");
  return `${host}:${(server.address() as AddressInfo).port}`;
}

export async function serve(listener: RequestListener, host = REMOTE): Promise<string> {
  return `http://${await listen(createServer(listener), host)}`;
}
