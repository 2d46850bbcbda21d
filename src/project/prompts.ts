import { PerdureError } from "../base/errors.js";
import { fenced, headAndTail, tail } from "../base/text.js";
import { decodeText } from "../config/text-file.js";
import type { Failure } from "./checks.js";
import type { Feature } from "./feature-list.js";
import { LIST, PROGRESS, readPlainFile, SETUP } from "./files.js";
import type { Harness } from "./harness.js";
import type { Violation } from "./tampering.js";

export const GO_ON = "You were interrupted. Look at the files, and go on with the same task.";
export const ONLY_UNDONE = "The checks pass, so there is nothing more to do.";
export const UNATTENDED =
  "Nobody is attending. Choose what you think best, and say what you chose in your last message.";

const PROGRESS_CHARACTERS = 4000;

function paragraphs(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join("\n\n");
}

function latestOf(directory: string, name: string): string | undefined {
  try {
    const bytes = readPlainFile(directory, name);
    return bytes && `The end of ${name}:\n${fenced(tail(decodeText(bytes), PROGRESS_CHARACTERS).trim())}`;
  } catch (error) {
    if (error instanceof PerdureError) return undefined;
    throw error;
  }
}

function described({ id, description, steps, verify, tests, item }: Feature): string {
  const title = [item.title, item.name].find((text) => typeof text === "string" && text.trim() !== description);
  return paragraphs(
    `Feature ${id}: ${description}`,
    typeof title === "string" && `Title: ${title}`,
    steps.length > 0 && `Steps:\n${steps.map((step) => `- ${step}`).join("\n")}`,
    verify && `Its check:\n${fenced(verify)}`,
    tests.length > 0 && `Its tests: ${tests.join(", ")}`,
  );
}

export function failureText({ feature, command, how, output }: Failure): string {
  const what = feature ? `The check of feature ${feature.id} (${feature.description})` : SETUP;
  return paragraphs(`${what} ${how}.`, feature && fenced(command), output !== "" && `Its output:\n${fenced(output)}`);
}

const RULES = `Rules, which the harness enforces:
- Work on this task only, and keep what already works working.
- Leave ${LIST} alone, and the tests of features that pass. Changes to them are undone.
- Don't commit. When you stop, the harness runs the checks itself and commits if they pass.
- The harness has run ${SETUP}, and the checks use the servers that it started. Restart one that is down or does not reload your changes.
- Put what is generated in .gitignore.
- End with a short note on what you did and what the next session should know. It is added to ${PROGRESS}.`;

export function briefing(harness: Harness, feature: Feature | undefined, failure: Failure | undefined): string {
  const { backlog, ledger, directory, git } = harness;
  const track = feature && ledger.tracks.get(feature.id);
  const note = feature ? track?.note : ledger.setupNote;
  const task = track?.regressed
    ? "This feature passed before and is broken now. Repair the code."
    : "Build this one feature.";
  return paragraphs(
    feature
      ? `${task}\n\n${described(feature)}`
      : `Repair ${SETUP}. It must set the project up, start any servers in the background, and exit with 0.`,
    feature && !feature.verify && "It has no check, so a separate session will judge it by trying it.",
    track?.passedBeforeWork &&
      "Its check passes already, which may mean that the check is too weak. Make sure that the feature itself works.",
    failure && `As things are: ${failureText(failure)}`,
    note && `From an earlier try:\n${fenced(note)}`,
    `You are one of a series of sessions on a long project, in which ${backlog.passing().length} of ${backlog.features.length} features pass.`,
    `The latest commits:\n${fenced(git.log)}`,
    ...[PROGRESS, "claude-progress.txt"].map((name) => latestOf(directory, name)),
    RULES,
  );
}

export function undoneText(violations: readonly Violation[]): string | undefined {
  const lines = violations.slice(0, 50).map(({ path, why }) => `- ${path}: ${why}.`);
  return violations.length > 0 ? `The harness undid your changes to these files:\n${lines.join("\n")}` : undefined;
}

export function feedback(problem: string, undone: string | undefined, triesLeft: number): string {
  return paragraphs("The work is not accepted.", undone, problem, `Fix the cause. Tries left: ${triesLeft}.`);
}

export function reviewRequest(feature: Feature): string {
  return paragraphs(
    "Review one feature of this project. Another session says that it is done, and you are the only check on that.",
    described(feature),
    `${SETUP} has been run. Try each step for yourself, as a user would. Fix nothing: changes to files are discarded.`,
    "Say what you saw. Then end with a line that is exactly VERDICT: PASS if every step worked, and VERDICT: FAIL otherwise.",
  );
}

export function isApproval(review: string): boolean {
  return /^\W*VERDICT\W+PASS\W*$/i.test(review.split("\n").findLast((line) => /^\W*VERDICT/i.test(line)) ?? "");
}

export function initRequest(spec: string, specFile: string, least: number | undefined): string {
  return `Prepare this repository for a long project. Later sessions will each build one feature, knowing only what you write now. Build no feature yourself, and don't commit.

Write these files:
1. ${SETUP}: installs what is needed, starts any servers in the background, and exits with 0. It runs before every feature, so it must be safe to run again, and must work now, while there is no program yet.
2. ${PROGRESS}: the plan, the layout and the conventions.
3. .gitignore, for all that is generated.
4. ${LIST}: a JSON array in priority order. Each item is
   {"id": "short-unique-name", "category": "...", "description": "...", "steps": ["..."], "verify": "...", "passes": false}
   and may have "priority" (a number, lowest first), "dependsOn" (ids) and "tests" (the files that its check relies on).
   "verify" is a bash command, run at the root after ${SETUP}, that exits with 0 only when the feature really works. It must fail today. Leave it out only where no command can judge.

The list must be exhaustive: small features that together cover all of the spec, 200 or more for a whole application.${least ? ` This one needs at least ${least}.` : ""} Write it in batches of at most 40. After each batch, stop: the harness validates the file and asks for the next.

The spec, which is also in ${specFile}:
${fenced(headAndTail(spec, 200_000, `; see ${specFile}`))}`;
}

export function nextBatch(count: number, least: number): string {
  const more = `Append the next batch to ${LIST}, and keep every feature that is there.`;
  return count < least
    ? `The list is valid and has ${count} features, but needs at least ${least}. ${more}`
    : `The list is valid and has ${count} features. Compare it with the spec. If it covers everything, change nothing and say so. Otherwise: ${more}`;
}
