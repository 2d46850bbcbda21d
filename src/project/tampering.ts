import { posix } from "node:path";
import picomatch from "picomatch";
import type { Backlog } from "./backlog.js";
import type { Feature } from "./feature-list.js";
import { LIST, LOCAL_FILES, PROGRESS, SETUP } from "./files.js";
import type { Change } from "./git.js";

export interface Violation extends Change {
  why: string;
  /** A proposal can change it. */
  isTest: boolean;
}

const LOOKS_LIKE_A_TEST = /(^|[/_.-])(tests?|specs?|checks?|e2e|verify)([/_.-]|$)/i;

/** Its `tests`, or else the words of its command that look like the path of a test. */
function testsOf({ tests, verify = "" }: Feature): string[] {
  const guessed = verify
    .split(/[\s"';&|()<>=]+|::/)
    .filter((word) => /[/.]/.test(word) && LOOKS_LIKE_A_TEST.test(word));
  return (tests.length > 0 ? tests : guessed).map((path) =>
    posix.normalize(path.replaceAll("\\", "/")).replace(/\/$/, ""),
  );
}

export function reliesOn(feature: Feature, path: string): boolean {
  return testsOf(feature).some(
    (test) =>
      path === test ||
      path.startsWith(`${test}/`) ||
      (/[*?{]/.test(test) && picomatch.isMatch(path, test, { dot: true })),
  );
}

/** The changes that no agent may make. `current` may add lines to a test file that it shares with another feature. */
export function violationsIn(
  changes: readonly Change[],
  backlog: Backlog,
  current: Feature | undefined,
  spec?: string,
): Violation[] {
  const isNew = current !== undefined && !current.passes && !backlog.regressed().includes(current);
  return changes.flatMap((change): Violation[] => {
    const { path, status, onlyGrew } = change;
    const refused = (why: string, isTest = false): Violation[] => [{ ...change, why, isTest }];
    if (path === LIST)
      return refused("only the harness changes the list, and it marks a feature once its check has passed");
    if (path === spec) return refused("only a person changes the spec");
    if (path === LOCAL_FILES) return refused("only a person says which uncommitted files the checks may use");
    if (status === "deleted" && (path === PROGRESS || path === SETUP)) return refused("later sessions need it");
    const owners = status === "added" ? [] : backlog.features.filter((feature) => reliesOn(feature, path));
    if (!owners[0] || (onlyGrew && isNew && owners.length > 1 && owners.includes(current))) return [];
    const way = "If the spec requires the change, make it again and end with a proposal";
    return refused(`it is a test of feature ${owners[0].id}. ${way}`, true);
  });
}
