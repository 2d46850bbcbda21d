import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { hasSqliteForThisNode, PEERS, ROOT } from "./stage.js";

/** Each peer's adapter in peers/, and the package whose version is published. */
export const PEER_PACKAGES = {
  "pi-durable": "@earendil-works/pi-durable",
  pi: "@earendil-works/pi-coding-agent",
  langgraph: "@langchain/langgraph",
} as const;

export function installedVersion(name: string): string | undefined {
  const manifest = join(PEERS, "node_modules", name, "package.json");
  return existsSync(manifest) ? JSON.parse(readFileSync(manifest, "utf8")).version : undefined;
}

function run(program: string, ...args: string[]): void {
  // A native module must be built with the headers of the Node that runs it.
  const prefix = dirname(dirname(process.execPath));
  const headers = existsSync(join(prefix, "include", "node", "node.h")) ? { npm_config_nodedir: prefix } : {};
  execFileSync(program, args, { cwd: PEERS, env: { ...process.env, ...headers }, stdio: ["ignore", 2, 2] });
}

export function installPeers(): void {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  if (major < 22 || (major === 22 && minor < 19)) {
    throw new Error(`pi-durable needs Node 22.19 or later, not ${process.version}.`);
  }
  const { dependencies } = JSON.parse(readFileSync(join(PEERS, "package.json"), "utf8"));
  const npm = ["--prefix", PEERS, "--no-audit", "--no-fund", "--loglevel=warn"];
  // pi and pi-durable need two versions of some packages, so pi's have aliases, as in "npm:name@version".
  if (Object.entries<string>(dependencies).some(([name, spec]) => installedVersion(name) !== spec.split("@").at(-1))) {
    console.error("Installing the peers…");
    run("npm", "install", "--ignore-scripts", "--no-package-lock", ...npm);
  }
  if (!hasSqliteForThisNode(PEERS)) {
    console.error(`Building SQLite for Node ${process.version}…`);
    run("npm", "rebuild", "better-sqlite3", ...npm);
  }
  run(join(ROOT, "node_modules", ".bin", "tsc"), "-p", PEERS);
}
