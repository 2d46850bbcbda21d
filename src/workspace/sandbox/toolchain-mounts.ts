import { existsSync, statSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { realOf } from "../layout.js";
import { entriesOf, statsOf } from "../protection/rules.js";
import { TOOLCHAIN_PATHS } from "../toolchain.js";

/** Version managers, whose shims need the rest of their folder. */
const MANAGER =
  /^.*?\/(\.(nvm|pyenv|rbenv|nodenv|goenv|jenv|volta|asdf|sdkman|ghcup|rvm)|share\/(mise|fnm|pnpm))(?=\/|$)/;
/** A folder with one of these is an installation, and not somebody's project with a `bin`. */
const INSTALLATION = ["pyvenv.cfg", "conda-meta", "go.env", "lib/jrt-fs.jar", "Cellar"];
/**
 * Interpreters that virtualenvs link to, and package managers that corepack fetched. They are on no PATH, and a
 * project's own links can't be followed to find them, since a command could point those anywhere.
 */
const UNLISTED = [".local/share/uv/python", ".pyenv/versions", ".rye/py", ".cache/node/corepack"];
const BESIDE_BIN = ["lib", "lib64", "libexec", "include", "share"];

/** What the programs in one folder need. Never all of `~/.cargo` or `~/.local`, which hold credentials. */
function neededBy(folder: string, home: string): string[] {
  const manager = MANAGER.exec(folder)?.[0];
  if (manager) return [manager];
  const prefix = dirname(folder);
  if (!/^s?bin$/.test(basename(folder)) || prefix === home) return [folder];
  if (basename(prefix) === ".cargo") return [folder, join(dirname(prefix), ".rustup")];
  if (basename(prefix) === ".local") return [folder, join(prefix, "lib")];
  if (INSTALLATION.some((name) => existsSync(join(prefix, name)))) return [prefix];
  return [folder, ...BESIDE_BIN.map((name) => join(prefix, name)).filter((path) => statsOf(path)?.isDirectory())];
}

/** Programs that are linked into a folder, as pipx and uv do. */
function linkedFrom(folder: string, home: string): string[] {
  return entriesOf(folder).flatMap((entry) => {
    const target = entry.isSymbolicLink() ? realOf(join(folder, entry.name)) : undefined;
    const stats = target === undefined ? undefined : statSync(target);
    if (target === undefined || !stats?.isFile() || (stats.mode & 0o100) === 0) return [];
    return basename(dirname(target)) === "bin" ? neededBy(dirname(target), home) : [target];
  });
}

/** The host paths that make the toolchains in `env` work. Paths for which `isSettled` holds are left out. */
export function toolchainPaths(
  env: Record<string, string>,
  home: string,
  isSettled: (path: string) => boolean,
  named: readonly string[],
): string[] {
  const usable = (paths: (string | undefined)[]): string[] =>
    paths.flatMap((path) => (path && isAbsolute(path) && !isSettled(resolve(path)) ? [resolve(path)] : []));
  const onPath = usable(env.PATH?.split(delimiter) ?? []).filter((path) => !path.endsWith("/node_modules/.bin"));
  const folders = new Set([...onPath, ...usable(onPath.map(realOf))]);
  const needed = [...folders].flatMap((folder) => [...neededBy(folder, home), ...linkedFrom(folder, home)]);
  const paths = usable([
    ...needed,
    ...TOOLCHAIN_PATHS.map((name) => env[name]),
    ...named,
    ...UNLISTED.map((name) => join(home, name)),
  ]);
  return [...new Set(paths)].filter((path) => existsSync(path));
}
