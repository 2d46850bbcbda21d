// Runs the hosted agents' suite against the real ones on the PATH, in a network namespace that has only loopback.
import { spawnSync } from "node:child_process";
import { ROOT } from "./programs.js";

const agents = process.argv.slice(2).join(",") || "claude,codex";
const sealed = ["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"];
const { status, error } = spawnSync(
  "bwrap",
  [...sealed, process.execPath, "scripts/test.js", "test/hosted/lifecycle"],
  {
    cwd: ROOT,
    stdio: "inherit",
    env: { ...process.env, REAL_AGENTS: agents },
  },
);
if (error) console.error(`bubblewrap makes the namespace, and did not start: ${error.message}`);
process.exit(status ?? 1);
