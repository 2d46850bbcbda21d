import { lstatSync, readlinkSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { PerdureError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { type Area, hostPathIn, type Layout, rebase } from "./layout.js";
import { ifReachable } from "./snapshots/confined.js";
import { isWithin } from "./snapshots/raw-path.js";

const MAX_LINKS = 40;
const MAX_PATH = 4096;

export interface Followed {
  /** The real host path, which need not exist. Undefined when it is outside the workspace and `areas`. */
  path: string | undefined;
  /** The host paths of the workspace's symlinks that led there. */
  links: string[];
}

/** Follows symlinks as a command would: in a fork, an absolute one into the parent's path stays in the fork. */
export function follow({ root, visibleRoot }: Layout, path: string, areas: readonly Area[] = []): Followed {
  const onHost = (seen: string): string | undefined =>
    rebase(seen, visibleRoot, root) ?? rebase(seen, root, root) ?? hostPathIn(areas, seen)?.path;
  const links: string[] = [];
  const steps = path.split("/");
  let at = isAbsolute(path) ? "/" : visibleRoot;
  for (let followed = 0, step = steps.shift(); step !== undefined; step = steps.shift()) {
    const next = join(at, step);
    const host = onHost(next);
    const isLink =
      !isWithin(next, visibleRoot) &&
      ifReachable(() => lstatSync(host ?? next, { throwIfNoEntry: false })?.isSymbolicLink());
    const target = isLink ? ifReachable(() => readlinkSync(host ?? next)) : undefined;
    if (target === undefined) {
      at = next;
      continue;
    }
    if (host) links.push(host);
    if (++followed > MAX_LINKS) return { path: undefined, links };
    steps.unshift(...target.split("/"));
    at = isAbsolute(target) ? "/" : dirname(next);
  }
  return { path: onHost(at), links };
}

export function checkPath(given: string): void {
  if (given.includes("\0") || given.length > MAX_PATH) {
    const shown = JSON.stringify(oneLine(given, 80));
    throw new PerdureError("invalid", `${shown} is not a path: it holds a NUL or more than ${MAX_PATH} characters.`);
  }
}

export function confine(layout: Layout, given: string): { path: string; links: string[] } {
  checkPath(given);
  const { path, links } = follow(layout, given);
  if (path === undefined) {
    const reason = links.length > MAX_LINKS ? "is a loop of symlinks" : "leads outside the workspace";
    throw new PerdureError("forbidden", `${given} ${reason}. Use a path under ${layout.visibleRoot}.`);
  }
  // Some file systems ignore case.
  if (layout.hidden.some((folder) => isWithin(folder.toLowerCase(), path.toLowerCase()))) {
    throw new PerdureError("forbidden", `${given} is in Perdure's own data, which tools can't use.`);
  }
  return { path, links };
}
