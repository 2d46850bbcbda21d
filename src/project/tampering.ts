import { posix } from "node:path";
import picomatch from "picomatch";
import type { Backlog } from "./backlog.js";
import type { Feature } from "./feature-list.js";
import { LIST, PROGRESS, SETUP } from "./files.js";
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

/** The changes that no agent may make. `current` may add lines to a test file that it shares with a passing feature. */
export function violationsIn(
  changes: readonly Change[],
  backlog: Backlog,
  current: Feature | undefined,
  spec?: string,
): Violation[] {
  const guarded = [...backlog.passing(), ...backlog.regressed()];
  const isNew = current !== undefined && !guarded.includes(current);
  return changes.flatMap((change): Violation[] => {
    const { path, status, onlyGrew } = change;
    const refused = (why: string, isTest = false): Violation[] => [{ ...change, why, isTest }];
    if (path === LIST)
      return refused("only the harness changes the list, and it marks a feature once its check has passed");
    if (path === spec) return refused("only a person changes the spec");
    if (status === "deleted" && (path === PROGRESS || path === SETUP)) return refused("later sessions need it");
    if (status === "added" || (onlyGrew && isNew && reliesOn(current, path))) return [];
    const owner = guarded.find((feature) => reliesOn(feature, path));
    const way = "If the spec requires the change, make it again and end with a proposal";
    return owner ? refused(`it is a test of feature ${owner.id}, which has passed. ${way}`, true) : [];
  });
}
