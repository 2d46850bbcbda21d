import { lstat } from "node:fs/promises";
import { basename, dirname, extname, isAbsolute, join, relative } from "node:path";
import editDistance from "leven";
import { PerdureError } from "../../base/errors.js";
import type { Workspace } from "../../workspace/workspace.js";
import type { ToolContext } from "../tool.js";
import { isMissing } from "./disk.js";

const MOST_SUGGESTED = 3;
/** A hint is not worth a long wait in a huge tree. */
const MOST_ENTRIES = 20_000;

/** Said with a result wherever the model may believe the file to be elsewhere. */
export function placeRemarks(workspace: Workspace, given: string, real: string): string[] {
  const name = workspace.nameOf(real);
  if (isAbsolute(name)) return [`${name} is the sandbox's own: the user does not see it, and no rewind restores it.`];
  if (isAbsolute(given) || workspace.directory === workspace.visibleRoot) return [];
  const whole = join(workspace.visibleRoot, name);
  return [`That is ${whole}: paths start at the workspace's root, though the shell is in ${workspace.directory}.`];
}

/** 0 for the same name, and more the less alike they are. Infinity when one is no slip for the other. */
function gapBetween(given: string, name: string): number {
  const [a = "", b = ""] = [given, name].map((each) =>
    each
      .normalize("NFKC")
      .toLowerCase()
      .replace(/[\s_-]/g, ""),
  );
  const stemOf = (each: string): string => basename(each, extname(each));
  if (a === b) return 0;
  if (stemOf(a) === stemOf(b)) return 1;
  const allowed = Math.min(Math.floor(stemOf(a).length / 2.5), 2);
  const gap = Math.abs(a.length - b.length) <= allowed ? editDistance(a, b) : Infinity;
  return gap <= allowed ? gap : Infinity;
}

async function nearNames(workspace: Workspace, real: string, signal: AbortSignal): Promise<string[]> {
  const { listFiles } = await import("./walk.js");
  const { files } = await listFiles(workspace, workspace.root, signal, MOST_ENTRIES);
  const paths = new Set(files.map((file) => workspace.nameOf(file)));
  // The loop also visits what it adds, so it reaches every folder above a file.
  for (const path of paths) if (dirname(path) !== ".") paths.add(dirname(path));
  const wanted = workspace.nameOf(real);
  const fromShell = join(relative(workspace.visibleRoot, workspace.directory), wanted);
  if (paths.has(fromShell)) return [fromShell];
  const near = [...paths]
    .map((path) => ({ path, gap: gapBetween(basename(wanted), basename(path)) }))
    .filter(({ gap }) => gap < Infinity)
    .map(({ path, gap }) => ({ path, gap: gap + Math.min(editDistance(dirname(wanted), dirname(path)) / 4, 2) }));
  return near
    .sort((a, b) => a.gap - b.gap)
    .slice(0, MOST_SUGGESTED)
    .map(({ path }) => path);
}

/** The real path of something that must exist. If it does not, the error names what the model may have meant. */
export async function locate(
  context: Pick<ToolContext, "workspace" | "signal">,
  verb: string,
  path: string,
  access: "read" | "write" = "read",
): Promise<string> {
  const workspace = await context.workspace();
  const real = await workspace.resolve(path, access);
  if (!(await lstat(real).then(() => false, isMissing))) return real;
  const near = await nearNames(workspace, real, context.signal);
  const hints = [
    ...(near.length > 0 ? [`Did you mean ${near.join(" or ")}?`] : []),
    ...placeRemarks(workspace, path, real),
  ];
  throw new PerdureError("failed", [`Can't ${verb} ${path}: it does not exist.`, ...hints].join(" "));
}
