import { spawnSync } from "node:child_process";
import { compile } from "./compile.js";
import { install } from "./dependencies.js";
import { installedProgram, ROOT } from "./programs.js";

install({ dev: true });
if (!process.argv.includes("--mode=fast")) compile();
// Tests that run npm must see its errors, which .npmrc hides.
delete process.env.npm_config_loglevel;
const args = process.argv.slice(2);
const namesTests = args.some((arg) => !arg.startsWith("-") || arg.startsWith("--mode="));
if (!namesTests && !process.env.CHAOS) args.push("--mode=usual");
const { status } = spawnSync(installedProgram("vitest"), ["run", ...args], {
  cwd: ROOT,
  stdio: "inherit",
});
process.exit(status ?? 1);
