import { randomUUID } from "node:crypto";
import { stripVTControlCharacters } from "node:util";
import { headAndTail } from "../base/text.js";
import { quote } from "../workspace/shell/script.js";
import { LEFT_BEHIND } from "../workspace/shell/shell.js";
import type { Feature } from "./feature-list.js";
import { SETUP } from "./files.js";
import type { Harness } from "./harness.js";
import { rest } from "./rest.js";
import { trackOf } from "./state.js";

/** A feature's check command, or init.sh when there is no feature. */
export interface Check {
  feature?: Feature;
  command: string;
}

export interface Failure extends Check {
  /** Such as "exited with 1". */
  how: string;
  output: string;
  timedOut: boolean;
  /** It passed when it was repeated, but never on a fresh start. */
  passesLate?: boolean;
  emptyHome: boolean | undefined;
}

/** Puts back the files that are being checked. */
type Restore = () => Promise<unknown>;

export const SETUP_CHECK: Check = {
  command: `if [ -x ${SETUP} ]; then ./${SETUP}; elif [ -e ${SETUP} ]; then bash ${SETUP}; fi`,
};

/** No optional check starts later than this after the first. */
const ROTATION_MS = 60_000;
const BATCH = 100;
const RERUNS = 3;
const SHOWN_CHARACTERS = 6000;

export function checksOf(features: readonly (Feature | undefined)[]): Check[] {
  return features.flatMap((feature) => (feature?.verify ? [{ feature, command: feature.verify }] : []));
}

/** The passing features' checks, those that ran longest ago first. */
export function rotation(harness: Harness, except: readonly Check[] = []): Check[] {
  const checkedAt = ({ id }: Feature): number => harness.state.tracks.get(id)?.checkedAt ?? 0;
  const others = harness.backlog.passing().filter(({ id }) => !except.some(({ feature }) => feature?.id === id));
  return checksOf(others.sort((a, b) => checkedAt(a) - checkedAt(b)));
}

/**
 * Runs several checks in one command, until one fails. The exit code decides, and printed marks say which it was. With
 * `emptyHome` no process outlives the command, so init.sh comes first in each.
 */
async function runBatch(
  harness: Harness,
  session: string,
  given: readonly Check[],
  emptyHome: boolean | undefined,
): Promise<{ passed: number; failure?: Failure }> {
  const added = emptyHome && given[0] !== SETUP_CHECK ? 1 : 0;
  const checks = added ? [SETUP_CHECK, ...given] : given;
  // init.sh does not count against the minute.
  const first = checks[0] === SETUP_CHECK ? 1 : 0;
  const mark = `check-${randomUUID().slice(0, 8)}`;
  const seconds = Math.ceil(Math.min(ROTATION_MS, harness.checkTimeoutMs) / 1000);
  const command = [
    `check() { (($1 > ${first})) || SECONDS=0; ((SECONDS < ${seconds})) || exit 0; printf '\\n${mark} %s\\n' "$1"; "$BASH" -c -- "$2" || exit; }`,
    ...checks.map((check, at) => `check ${at} ${quote(check.command)}`),
  ].join("\n");
  const more = checks.length > 1 ? seconds * 1000 + (emptyHome ? harness.checkTimeoutMs : 0) : 0;
  const timeoutMs = Math.min(harness.checkTimeoutMs + more, 86_400_000);
  const { signal } = harness;
  const result = await harness.sessions
    .exec(session, { command, timeoutMs, pristine: true, quiet: true, emptyHome }, { signal })
    .catch((error) => {
      throw signal.aborted ? signal.reason : error;
    });
  signal.throwIfAborted();
  if (result.notes.includes(LEFT_BEHIND)) harness.state.hasServers = true;
  const last = [...result.output.matchAll(new RegExp(`\\n${mark} (\\d+)\\n`, "g"))].at(-1);
  const at = Math.min(Number(last?.[1] ?? 0), checks.length - 1);
  const check = checks[at];
  if (result.exitCode === 0 || !check) return { passed: Math.max(1, at + 1 - added) };
  const output = stripVTControlCharacters(result.output.slice(last ? last.index + last[0].length : 0)).trim();
  const ending = result.exitCode === null ? "was stopped" : `exited with ${result.exitCode}`;
  const { timedOut } = result;
  const how = timedOut ? `did not end within ${harness.checkTimeoutMs / 1000} seconds` : ending;
  const failure = { ...check, how, timedOut, emptyHome, output: headAndTail(output, SHOWN_CHARACTERS) };
  return { passed: Math.max(0, at - added), failure };
}

/** Starts the servers that a session's agent works with. */
export async function setUp(harness: Harness, session: string): Promise<void> {
  await runBatch(harness, session, [SETUP_CHECK], false);
  harness.setUp.add(session);
}

function recordPass(harness: Harness, session: string, { feature }: Check): void {
  if (!feature && !harness.state.emptyHome) harness.setUp.add(session);
  if (feature && harness.backlog.passes(feature))
    Object.assign(trackOf(harness.state, feature.id), { proof: "verified", checkedAt: Date.now() });
}

/**
 * Runs all of `required`, then `optional` while there is time, in the session's sandbox with a fresh shell.
 * Returns the first failure.
 */
export async function runChecks(
  harness: Harness,
  session: string,
  required: readonly Check[],
  optional: readonly Check[] = [],
): Promise<Failure | undefined> {
  const checks = [...required, ...optional];
  const deadline = Date.now() + ROTATION_MS;
  for (let done = 0; done < required.length || (done < checks.length && Date.now() < deadline); ) {
    const batch = checks.slice(done, done + BATCH);
    const { passed, failure } = await runBatch(harness, session, batch, harness.state.emptyHome);
    for (const check of batch.slice(0, passed)) recordPass(harness, session, check);
    if (failure) return failure;
    done += passed;
  }
  return undefined;
}

export function markFlaky(harness: Harness, { id }: Feature): void {
  trackOf(harness.state, id).flaky = true;
  harness.say(`The check of ${id} is flaky: it failed and passed on the same files.`);
}

/** A check may pass only on what its failed run left behind. So a pass counts from restored files and new servers. */
async function rerun(
  harness: Harness,
  session: string,
  check: Check,
  restore: Restore,
): Promise<"fails" | "late" | "flaky"> {
  const tries = harness.state.tracks.get(check.feature?.id ?? "")?.flaky ? 2 * RERUNS : RERUNS;
  const command = Array(tries)
    .fill(`"$BASH" -c -- ${quote(check.command)}`)
    .join(" || ");
  if (await runChecks(harness, session, [{ command }])) return "fails";
  for (let left = tries; left > 0; left--) {
    await rest(harness, session);
    await restore();
    if (!(await runChecks(harness, session, [SETUP_CHECK, check]))) return "flaky";
  }
  return "late";
}

/** Runs checks as `runChecks` does, and gives each failure that is not by chance. One of init.sh is the last. */
export async function* failuresIn(
  harness: Harness,
  session: string,
  required: readonly Check[],
  optional: readonly Check[],
  restore: Restore,
): AsyncGenerator<Failure, undefined> {
  for (let [must, may] = [required, optional]; ; ) {
    const failure = await runChecks(harness, session, must, may);
    if (!failure) return;
    const { feature, command, timedOut } = failure;
    const again = feature && !timedOut && (await rerun(harness, session, { feature, command }, restore));
    if (feature && again === "flaky") markFlaky(harness, feature);
    else yield { ...failure, passesLate: again === "late" };
    if (!feature) return;
    const indexIn = (checks: readonly Check[]): number => checks.findIndex((check) => check.feature === feature);
    [must, may] = indexIn(must) >= 0 ? [must.slice(indexIn(must) + 1), may] : [[], may.slice(indexIn(may) + 1)];
  }
}
