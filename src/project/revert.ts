import { PerdureError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { adopt, recover, refuseUnfinishedInit } from "./adopt.js";
import { LIST } from "./files.js";
import type { Harness } from "./harness.js";
import { dismiss, work } from "./job.js";
import { newJob } from "./state.js";

async function undo(harness: Harness, id: string): Promise<void> {
  const { backlog, state, git } = harness;
  const feature = backlog.get(id);
  if (!feature) throw new PerdureError("not_found", `There is no feature ${id} in ${LIST}.`);
  const commits = state.tracks.get(id)?.commits.toReversed() ?? [];
  if (commits.length === 0) {
    throw new PerdureError(
      "invalid",
      `The harness has no commit for feature ${id}. To reopen it, edit ${LIST} and commit that.`,
    );
  }
  const job = await harness.begin(newJob({ kind: "chore", feature: id, session: harness.keeper }));
  try {
    const { conflicts } = await git.revert(commits);
    if (conflicts.length > 0) {
      throw new PerdureError(
        "conflict",
        `Nothing was changed, because later commits conflict with the revert in: ${conflicts.join(", ")}`,
      );
    }
  } catch (error) {
    await dismiss(harness, job);
    throw error;
  }
  const subject = oneLine(`Revert feature ${id}: ${feature.description}`, 72);
  const body = commits.map((commit) => `This reverts commit ${commit}.`).join("\n");
  await harness.update(job, {
    phase: "landing",
    landing: { tree: (await git.stage()).tree, subject, body, mark: "reverted" },
  });
  await work(harness, job);
  const dependents = backlog.passing().filter(({ dependsOn }) => dependsOn.includes(id));
  if (dependents.length > 0)
    harness.say(`These depend on it, and may now fail: ${dependents.map((each) => each.id).join(", ")}`);
}

/** Undoes a feature's commit and its repairs in one new commit, and reopens it. */
export async function revert(harness: Harness): Promise<void> {
  const { state } = harness;
  if (state.job) await recover(harness, state.job);
  refuseUnfinishedInit(harness);
  if (state.job?.kind === "chore") await work(harness, state.job);
  if (state.job)
    throw new PerdureError(
      "conflict",
      "A feature is half done. Finish it first, with: perdure project run --max-sessions 1",
    );
  await adopt(harness);
  await undo(harness, harness.request.feature ?? "");
}
