import { randomUUID } from "node:crypto";
import { stripVTControlCharacters } from "node:util";
import { headAndTail } from "../base/text.js";
import { quote } from "../workspace/shell/script.js";
import type { Feature } from "./feature-list.js";
import { SETUP } from "./files.js";
import type { Harness } from "./harness.js";
import { trackOf } from "./ledger.js";

/** A feature's check command, or init.sh when there is no feature. */
export interface Check {
  feature?: Feature;
  command: string;
}

export interface Failure extends Check {
  /** Such as "exited with 1". */
  how: string;
  output: string;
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
  const checkedAt = ({ id }: Feature): number => harness.ledger.tracks.get(id)?.checkedAt ?? 0;
  const others = harness.backlog.passing().filter(({ id }) => !except.some(({ feature }) => feature?.id === id));
  return checksOf(others.sort((a, b) => checkedAt(a) - checkedAt(b)));
}

/** Runs several checks in one command, until one fails. The exit code decides, and printed marks say which it was. */
async function runBatch(
  harness: Harness,
  session: string,
  checks: readonly Check[],
): Promise<{ passed: number; failure?: Failure }> {
  const mark = `check-${randomUUID().slice(0, 8)}`;
  const seconds = Math.ceil(Math.min(ROTATION_MS, harness.checkTimeoutMs) / 1000);
  const command = [
    `check() { (($1 == 0 || SECONDS < ${seconds})) || exit 0; printf '\\n${mark} %s\\n' "$1"; "$BASH" -c -- "$2" || exit; }; SECONDS=0`,
    ...checks.map((check, at) => `check ${at} ${quote(check.command)}`),
  ].join("\n");
  const timeoutMs = Math.min(harness.checkTimeoutMs + (checks.length > 1 ? seconds * 1000 : 0), 86_400_000);
  const { signal } = harness;
  const result = await harness.sessions
    .exec(session, { command, timeoutMs, pristine: true, quiet: true }, { signal })
    .catch((error) => {
      throw signal.aborted ? signal.reason : error;
    });
  signal.throwIfAborted();
  const last = [...result.output.matchAll(new RegExp(`\\n${mark} (\\d+)\\n`, "g"))].at(-1);
  const at = Math.min(Number(last?.[1] ?? 0), checks.length - 1);
  const check = checks[at];
  if (result.exitCode === 0 || !check) return { passed: at + 1 };
  const output = stripVTControlCharacters(result.output.slice(last ? last.index + last[0].length : 0)).trim();
  const ending = result.exitCode === null ? "was stopped" : `exited with ${result.exitCode}`;
  const how = result.timedOut ? `did not end within ${harness.checkTimeoutMs / 1000} seconds` : ending;
  return { passed: at, failure: { ...check, how, output: headAndTail(output, SHOWN_CHARACTERS) } };
}

function recordPass(harness: Harness, session: string, { feature }: Check): void {
  if (!feature) harness.setUp.add(session);
  else if (harness.backlog.passes(feature))
    Object.assign(trackOf(harness.ledger, feature.id), { proof: "verified", checkedAt: Date.now() });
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
    const { passed, failure } = await runBatch(harness, session, checks.slice(done, done + BATCH));
    for (const check of checks.slice(done, done + passed)) recordPass(harness, session, check);
    if (failure) return failure;
    done += passed;
  }
  return undefined;
}
