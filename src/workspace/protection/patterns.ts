import { posix } from "node:path";
import picomatch from "picomatch";
import { rebase } from "../layout.js";
import { isWithin } from "../snapshots/raw-path.js";

/** The `protectedPaths` as globs from `root`, however they were typed. One that leads out of it is dropped. */
export function patternsFrom(root: string, configured: readonly string[]): string[] {
  return configured
    .map((pattern) => rebase(pattern, root, ".") ?? pattern)
    .map((pattern) => posix.normalize(pattern.replace(/^\/+/, "")).replace(/\/+$/, ""))
    .filter((pattern) => !isWithin("..", pattern));
}

/** Tests whether a path from the root, or a folder that it is in, is named by a pattern. */
export function matcherOf(patterns: readonly string[]): (path: string) => boolean {
  const matches = picomatch([...patterns], { dot: true, nocase: true, nonegate: true });
  const covers = (path: string): boolean =>
    path !== "." && path !== "" && (matches(path) || covers(posix.dirname(path)));
  return patterns.includes(".") ? () => true : covers;
}
