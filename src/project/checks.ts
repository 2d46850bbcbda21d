import { randomUUID } from "node:crypto";
import { stripVTControlCharacters } from "node:util";
import { PerdureError } from "../base/errors.js";
import { headAndTail } from "../base/text.js";
import { quote } from "../workspace/shell/script.js";
import { LEFT_BEHIND } from "../workspace/shell/shell.js";
import { enterClone, makeClone } from "./clone.js";
import type { Feature } from "./feature-list.js";
import { FREE_PORTS, readText, SETUP } from "./files.js";
import type { Harness } from "./harness.js";
import { trackOf } from "./state.js";

/** A feature's check command, or init.sh when there is no feature. */
export interface Check {
  feature?: Feature;
  command: string;
}

export interface Place {
  session: string;
  /** Each run of init.sh begins a clean clone of these files. With none, checks run in the session's directory. */
  tree?: string;
  /** No process then outlives a command, so init.sh comes first in each. */
  emptyHome?: boolean;
}

export interface Failure extends Check, Place {
  /** Such as "exited with 1". */
  how: string;
  output: string;
  timedOut: boolean;
  /** It passed when it was repeated, but never on a fresh start. */
  passesLate?: boolean;
  /** It passes in the directory, which has these paths beyond the commit. */
  uncommitted?: string[];
}

export const SETUP_CHECK: Check = {
  command: `if [ -x ${SETUP} ]; then ./${SETUP}; elif [ -e ${SETUP} ]; then bash ${SETUP}; fi`,
};

/** No optional check starts later than this after the first. */
const ROTATION_MS = 60_000;
const BATCH = 100;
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

/** Whether a fork's server could answer another session's checks. Forks share the machine's ports. */
export function sharesPorts({ state, directory }: Harness): boolean {
  return state.hasServers === true && !readText(directory, SETUP).includes(FREE_PORTS);
}

/** A fork that a person has answered goes on by itself, and may have started a server. */
async function freePorts({ sessions, state, signal }: Harness, session: string): Promise<void> {
  const forks = state.forks.map((fork) => fork.session);
  if (forks.includes(session)) return;
  for (const fork of forks)
    await sessions
      .wait(fork, { signal })
      .then(() => sessions.sleep(fork))
      .catch(() => {});
}

/** Runs several checks in one command, until one fails. The exit code decides, and printed marks say which it was. */
async function runBatch(
  harness: Harness,
  place: Place,
  given: readonly Check[],
): Promise<{ passed: number; failure?: Failure }> {
  const { session, tree, emptyHome } = place;
  const added = emptyHome && given[0] !== SETUP_CHECK ? 1 : 0;
  const checks = added ? [SETUP_CHECK, ...given] : given;
  // init.sh does not count against the minute.
  const first = checks[0] === SETUP_CHECK ? 1 : 0;
  if (first && sharesPorts(harness)) await freePorts(harness, session);
  const mark = `check-${randomUUID().slice(0, 8)}`;
  const seconds = Math.ceil(Math.min(ROTATION_MS, harness.checkTimeoutMs) / 1000);
  const command = [
    tree && first ? makeClone(session, tree, session !== harness.keeper) : "",
    tree ? enterClone(session) : "",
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
  if (tree && !last && !timedOut)
    throw new PerdureError("failed", `No clean clone could be made for the checks: ${headAndTail(output, 2000)}`);
  const how = timedOut ? `did not end within ${harness.checkTimeoutMs / 1000} seconds` : ending;
  const failure = { ...check, ...place, how, timedOut, output: headAndTail(output, SHOWN_CHARACTERS) };
  return { passed: Math.max(0, at - added), failure };
}

/** Runs all of `required`, then `optional` while there is time, with a fresh shell. Returns the first failure. */
export async function runChecks(
  harness: Harness,
  place: Place,
  required: readonly Check[],
  optional: readonly Check[] = [],
): Promise<Failure | undefined> {
  const checks = [...required, ...optional];
  const deadline = Date.now() + ROTATION_MS;
  for (let done = 0; done < required.length || (done < checks.length && Date.now() < deadline); ) {
    const batch = checks.slice(done, done + BATCH);
    const { passed, failure } = await runBatch(harness, place, batch);
    for (const { feature } of batch.slice(0, passed))
      if (place.tree && feature && harness.backlog.passes(feature))
        Object.assign(trackOf(harness.state, feature.id), { proof: "verified", checkedAt: Date.now() });
    if (failure) return failure;
    done += passed;
  }
  return undefined;
}

/** Starts the servers that a session's agent works with, and then runs `checks` there. */
export function setUp(harness: Harness, session: string, checks: Check[] = []): Promise<Failure | undefined> {
  harness.setUp.add(session);
  return runChecks(harness, { session }, [SETUP_CHECK, ...checks]);
}
