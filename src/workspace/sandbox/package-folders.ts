import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import picomatch from "picomatch";
import { z } from "zod";
import { tryParseJson } from "../../base/json.js";
import { entriesOf, statsOf } from "../protection/rules.js";
import { atPath, ifReachable, readReal } from "../snapshots/confined.js";
import { isWithin, toRaw } from "../snapshots/raw-path.js";

const MAX_DEPTH = 5;
const MAX_PACKAGES = 300;
const Patterns = z.array(z.string().min(1));
const Listed = z.object({ packages: Patterns }).transform(({ packages }) => packages);
const Manifest = z.object({ workspaces: z.union([Patterns, Listed]) }).transform(({ workspaces }) => workspaces);

function patternsOf(top: string): string[] {
  const text = (name: string): string | undefined => readReal(toRaw(join(top, name)), 1 << 20)?.toString();
  const pnpm = text("pnpm-workspace.yaml");
  if (pnpm === undefined) return tryParseJson(text("package.json") ?? "", Manifest) ?? [];
  // Only a list is needed, and loading a YAML parser would take longer than starting the sandbox.
  const list = /^packages:(.*\n?(?:[\s#-].*\n?)*)/m.exec(pnpm)?.[1]?.replace(/(^|\s)#.*/gm, "") ?? "";
  return list.replace(/^\s*- /gm, " ").match(/[^\s"',[\]]+/g) ?? [];
}

function packagesIn(top: string, pattern: string): string[] {
  const { base, glob } = picomatch.scan(pattern.replace(/^\.\/|\/$/g, ""));
  const matches = picomatch(glob || "*");
  const walk = (folder: string, depth: number): string[] =>
    entriesOf(join(top, base, folder)).flatMap((entry) => {
      if (!entry.isDirectory() || /^(\.|node_modules$)/.test(entry.name)) return [];
      const name = join(folder, entry.name);
      return [...(matches(name) ? [name] : []), ...(depth > 1 ? walk(name, depth - 1) : [])];
    });
  const names = glob ? walk("", glob.includes("**") ? MAX_DEPTH : glob.split("/").length) : [""];
  return names.map((name) => join(top, base, name)).filter((path) => existsSync(join(path, "package.json")));
}

/**
 * The `node_modules` folders outside `root` that an install in a JavaScript monorepo writes. They are made if they are
 * missing, since a mount needs a source. There are none unless `root` is, holds or lies in one of the packages.
 */
export function moduleFolders(top: string, root: string): string[] {
  const patterns = patternsOf(top).filter((pattern) => !pattern.startsWith("!"));
  const found = patterns.flatMap((pattern) => packagesIn(top, pattern));
  const packages = found.filter((path) => path !== top && isWithin(top, path));
  if (!packages.some((path) => isWithin(path, root) || isWithin(root, path))) return [];
  const outside = [...new Set([top, ...packages])].filter((path) => !isWithin(root, path)).slice(0, MAX_PACKAGES);
  return outside.flatMap((path) => {
    const folder = join(path, "node_modules");
    const isReal = ifReachable(() =>
      atPath(toRaw(folder), (at) => {
        if (!statsOf(folder)) mkdirSync(at, { recursive: true });
        return statsOf(folder)?.isDirectory();
      }),
    );
    return isReal ? [folder] : [];
  });
}
