import { quote } from "../workspace/shell/script.js";
import { type Check, checksOf, type Failure, type Place, runChecks, SETUP_CHECK } from "./checks.js";
import { compareWithClone, removeClone } from "./clone.js";
import type { Feature } from "./feature-list.js";
import { type Git, SET_ASIDE } from "./git.js";
import type { Harness } from "./harness.js";
import { trackOf } from "./state.js";

// The checks that count. They run in a clean clone, and a failure by chance is told from a real one.

const RERUNS = 3;
const SHOWN_PATHS = 15;

export function markFlaky(harness: Harness, { id }: Feature): void {
  trackOf(harness.state, id).flaky = true;
  harness.say(`The check of ${id} is flaky: it failed and passed on the same files.`);
}

/** A check may pass only on what its failed run left behind. So a pass counts from a new clone and new servers. */
async function rerun(harness: Harness, place: Place, feature: Feature): Promise<"fails" | "late" | "flaky"> {
  const tries = harness.state.tracks.get(feature.id)?.flaky ? 2 * RERUNS : RERUNS;
  const once = `"$BASH" -c -- ${quote(feature.verify ?? "")}`;
  if (await runChecks(harness, place, [{ command: Array(tries).fill(once).join(" || ") }])) return "fails";
  for (let left = tries; left > 0; left--) {
    await harness.rest(place.session);
    if (!(await runChecks(harness, place, [SETUP_CHECK, ...checksOf([feature])]))) return "flaky";
  }
  return "late";
}

/** Runs init.sh and checks as `runChecks` does, and gives each failure that is not by chance. One of init.sh is the last. */
async function* failuresIn(
  harness: Harness,
  place: Place,
  required: readonly Check[],
  optional: readonly Check[],
): AsyncGenerator<Failure, undefined> {
  for (let [must, may, isRetry] = [[SETUP_CHECK, ...required], optional, false]; ; ) {
    const failure = await runChecks(harness, place, must, may);
    if (!failure) return;
    const { feature, timedOut } = failure;
    // An install from nothing may fail for a registry's hiccup.
    if (!feature && !timedOut && !isRetry) {
      isRetry = true;
      await harness.rest(place.session);
      continue;
    }
    const again = feature && !timedOut && (await rerun(harness, place, feature));
    if (feature && again === "flaky") markFlaky(harness, feature);
    else yield { ...failure, passesLate: again === "late" };
    if (!feature) return;
    const indexIn = (checks: readonly Check[]): number => checks.findIndex((check) => check.feature === feature);
    [must, may] = indexIn(must) >= 0 ? [must.slice(indexIn(must) + 1), may] : [[], may.slice(indexIn(may) + 1)];
  }
}

async function leaveClone(harness: Harness, session: string): Promise<void> {
  // The next round replaces a clone that is left, and the error that ended this one matters more.
  await harness.exec(session, removeClone(session)).catch(() => {});
  await harness.rest(session);
}

/** Runs init.sh and `checks` in the directory instead of the clone, and takes back what they wrote. */
async function inDirectory(harness: Harness, git: Git, place: Place, checks: Check[]): Promise<Failure | undefined> {
  await harness.rest(place.session);
  const failure = await runChecks(harness, { ...place, tree: undefined }, [SETUP_CHECK, ...checks]);
  await harness.rest(place.session);
  await git.setAside(SET_ASIDE, "Left behind by checks", place.tree);
  return failure;
}

/** If the check that failed in the clone passes in the directory, the uncommitted files that may be why. */
async function uncommittedBehind(harness: Harness, git: Git, place: Place, failure: Failure): Promise<string[]> {
  const { session } = place;
  const paths = (await harness.exec(session, compareWithClone(session))).output.split("\n").filter(Boolean);
  if (paths.length === 0) return [];
  const fails = await inDirectory(harness, git, place, checksOf([failure.feature]));
  const isNamed = (path: string): number => Number(`${failure.command} ${failure.output}`.includes(path));
  return fails ? [] : paths.sort((a, b) => isNamed(b) - isNamed(a)).slice(0, SHOWN_PATHS);
}

/** The first failure on `tree`, which the directory of `git` holds too. */
export async function verify(
  harness: Harness,
  git: Git,
  tree: string,
  required: readonly Check[],
  optional: readonly Check[] = [],
): Promise<Failure | undefined> {
  const place = { session: git.session, tree, emptyHome: harness.state.emptyHome };
  try {
    const { value: failure } = await failuresIn(harness, place, required, optional).next();
    // A repaired init.sh must also work among what its earlier runs left, which is where each feature begins.
    if (!failure && git === harness.git && harness.state.job?.kind === "setup")
      return await inDirectory(harness, git, place, []);
    if (!failure || failure.timedOut || failure.passesLate) return failure;
    return { ...failure, uncommitted: await uncommittedBehind(harness, git, place, failure) };
  } finally {
    await leaveClone(harness, place.session);
  }
}

/** Every failure on the good commit. */
export async function audit(harness: Harness, required: Check[], optional: Check[]): Promise<Failure[]> {
  const { keeper, state } = harness;
  const place = { session: keeper, tree: state.good ?? "", emptyHome: state.emptyHome };
  const failures: Failure[] = [];
  try {
    for await (const failure of failuresIn(harness, place, required, optional)) failures.push(failure);
    return failures;
  } finally {
    await leaveClone(harness, keeper);
  }
}
