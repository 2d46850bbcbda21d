import { fenced, head, headAndTail, tail } from "../base/text.js";
import type { Failure } from "./checks.js";
import type { Feature } from "./feature-list.js";
import { LIST, PROGRESS, readText, SETUP } from "./files.js";
import type { Harness } from "./harness.js";
import { described, failureText, paragraphs } from "./prompts.js";

// What a feature's session is told. Each part has a budget of its own, so none can push another out.

const CHARACTERS = { spec: 16_000, plan: 6000, recent: 4000, notes: 8000 };

/** The usual names, for a project that `init` did not plan. */
export const SPEC_NAMES = ["project_spec.md", "app_spec.txt", "app_spec.md", "spec.md", "SPEC.md"];

const RULES = `Rules, which the harness enforces:
- Work on this task only, and keep what already works working.
- Edits to ${LIST} and the spec are always undone. So are edits to any feature's existing tests, this one's included, unless you propose them (see below). You may write new test files, and add lines to one that this feature shares with others.
- Don't commit. When you stop, the harness ends every process, runs ${SETUP} and the checks in a clean clone of your files, and commits if they pass. So ${SETUP} must not return before its servers answer.
- The harness has run ${SETUP} for you. Its servers may not reload your changes, so restart them before you try your work.
- The clone has no ignored files, and the last checks have an empty $HOME, so have ${SETUP} install and build whatever you do. Put what is generated in .gitignore, and nothing else.
- End with a short note on what you did and what the next session should know. It is added to ${PROGRESS}.

If only a person can get you further, don't wait for one: end with a line "BLOCKED: " and the reason or your question. They are told, your work is set aside, and other features go on.

If the spec needs the plan to change, end with a proposal, which a reviewer judges against the spec:
\`\`\`proposal
{"why": "what in the spec requires it"}
\`\`\`
To change an existing test, edit the file, and end the same turn with that block: the edits are the proposal. It may also have:
- "checks": {"ID": "command"}, to replace a feature's check.
- "add": [{"id", "description", "steps", "verify"}], for features that the spec needs and the list lacks. They are built after this one.
- "split": the same, for parts of this feature to build first, if it is too large for one session. Your work so far is set aside.`;

export function specOf({ directory, state: { specFile } }: Harness): string | undefined {
  const text = specFile && readText(directory, specFile);
  return text && `The spec, from ${specFile}:\n${fenced(headAndTail(text, CHARACTERS.spec, `; read ${specFile}`))}`;
}

/** The plan is what comes before the harness's first entry. It may have dated headings of its own. */
function progressIn(directory: string, name: string): string | undefined {
  const text = readText(directory, name);
  const entries = text.search(/^## \d{4}-\d\d-\d\d (Plan \d+ features$|(Feature|Repair) \S+:)/m);
  const plan = head(text, entries < 0 ? CHARACTERS.plan : Math.min(entries, CHARACTERS.plan));
  const recent = tail(text.slice(plan.length), CHARACTERS.recent).trim();
  return paragraphs(
    plan.trim() && `The plan and conventions, from the start of ${name}:\n${fenced(plan.trim())}`,
    recent && `The end of ${name}:\n${fenced(recent)}`,
  );
}

/** It uses up the notes that were left for the next session. */
export function briefing(harness: Harness, feature: Feature | undefined, failure: Failure | undefined): string {
  const { backlog, state, directory, git } = harness;
  const track = feature && state.tracks.get(feature.id);
  const note = feature ? track?.note : state.setupNote;
  const advice = [...state.notes.splice(0), ...(track?.advice ?? [])].join("\n\n");
  const task = track?.regressed
    ? "This feature passed before and is broken now. Repair the code."
    : "Build this one feature.";
  return paragraphs(
    feature
      ? `${task}\n\n${described(feature)}`
      : `Repair ${SETUP}. It must set the project up, start any servers in the background, wait until they answer, and exit with 0.`,
    feature && !feature.verify && "It has no check, so a separate session will judge it by trying it.",
    track?.passedBeforeWork &&
      "Its check passes already, which may mean that the check is too weak. Make sure that the feature itself works.",
    failure && `As things are: ${failureText(failure, feature)}`,
    note && `From an earlier try:\n${fenced(note)}`,
    advice && `From the person who runs this project:\n${fenced(tail(advice, CHARACTERS.notes))}`,
    `You are one of a series of sessions on a long project, in which ${backlog.passing().length} of ${backlog.features.length} features pass. ${LIST} has them all.`,
    specOf(harness),
    ...[PROGRESS, "claude-progress.txt"].map((name) => progressIn(directory, name)),
    `The latest commits:\n${fenced(git.log)}`,
    RULES,
  );
}
