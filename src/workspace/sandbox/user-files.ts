import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { decodeText } from "../../config/text-file.js";
import { withoutCredentials } from "../credentials.js";
import { realOf } from "../layout.js";
import { ifReachable } from "../snapshots/confined.js";
import { isWithin } from "../snapshots/raw-path.js";
import type { Furnisher } from "./furnish.js";
import { userHome } from "./own-folders.js";
import type { SandboxPlan } from "./sandbox.js";

const MAX_BYTES = 256 << 10;
/** The settings of package and version managers, by their path in a home. */
const FILES = [
  ...[".npmrc", ".yarnrc", ".yarnrc.yml", ".config/pnpm/rc", ".config/pnpm/config.yaml", ".bunfig.toml"],
  ...[".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".condarc", ".cargo/config.toml"],
  ...[".config/go/env", ".gemrc", ".tool-versions", ".cache/node/corepack/lastKnownGood.json"],
];
/** Variables that move one of them. */
const MOVED_BY: Record<string, string[]> = {
  ".npmrc": ["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"],
  ".config/pip/pip.conf": ["PIP_CONFIG_FILE"],
};
const CERTIFICATE = /^\s*(?:cafile|cert|cainfo|httpsCaFilePath|ssl_verify)\s*[=: ]\s*"?(\/[^"\n]+\.(?:pem|crt))"?$/gm;

function textOf({ layout }: SandboxPlan, path: string): string {
  const stats = ifReachable(() => statSync(path, { throwIfNoEntry: false }));
  if (!stats?.isFile() || stats.size > MAX_BYTES) return "";
  // A command could point a link in the workspace at any file.
  if (isWithin(layout.root, path) && realOf(path) !== path) return "";
  return decodeText(ifReachable(() => readFileSync(path)) ?? Buffer.alloc(0));
}

function usersOwn(plan: SandboxPlan): Record<string, string> {
  const { toolchain } = plan;
  const home = userHome(plan);
  const entries = FILES.map((name) => {
    const moved = MOVED_BY[name]?.map((variable) => toolchain[variable]).find(Boolean);
    const inConfig = name.startsWith(".config/") && toolchain.XDG_CONFIG_HOME;
    const path = moved ?? (inConfig ? join(inConfig, name.slice(".config/".length)) : join(home, name));
    return [name, withoutCredentials(textOf(plan, path))] as const;
  });
  return Object.fromEntries(entries.filter(([, text]) => text !== ""));
}

/** The files that a private home at `home` starts with. None holds a credential. */
function homeFiles(plan: SandboxPlan, home: string): Record<string, string> {
  const files = plan.trusted ? usersOwn(plan) : {};
  // pnpm can't link from one mount to another, and would then put its store among the project's files.
  const store = join(home, ".local/share/pnpm/store");
  const defaults = { rc: `store-dir=${store}\n`, "config.yaml": `storeDir: ${JSON.stringify(store)}\n` };
  for (const [name, line] of Object.entries(defaults)) {
    const own = files[`.config/pnpm/${name}`] ?? "";
    if (!/^store-?dir/im.test(own)) files[`.config/pnpm/${name}`] = line + own;
  }
  return files;
}

/** Writes those files into the private home. Returns the certificates that they name, and what git's settings name. */
export function furnishHome(plan: SandboxPlan, furnisher: Furnisher): string[] {
  const files = homeFiles(plan, furnisher.home);
  furnisher.write(files, join(plan.home.folder, "furnished.json"));
  const paths = Object.values(files).flatMap((text) => [...text.matchAll(CERTIFICATE)].map(([, path = ""]) => path));
  return [...plan.userGit.shown, ...paths.filter((path) => !textOf(plan, path).includes("PRIVATE KEY"))];
}
