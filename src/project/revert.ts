import { PerdureError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { adopt, leftJob } from "./adopt.js";
import { LIST } from "./files.js";
import type { Harness } from "./harness.js";
import { dismiss, work } from "./job.js";

/** Undoes a feature's commit and its repairs in one new commit, and reopens it. */
export async function revert(harness: Harness): Promise<void> {
  const { state, git, request } = harness;
  const left = await leftJob(harness);
  if (left?.kind === "chore") await work(harness, left);
  const finishFirst = "A feature is half done. Finish it first, with: perdure project run --max-sessions 1";
  if (state.job) throw new PerdureError("conflict", finishFirst);
  await adopt(harness);

  const id = request.feature ?? "";
  const feature = harness.backlog.get(id);
  if (!feature) throw new PerdureError("not_found", `There is no feature ${id} in ${LIST}.`);
  const commits = state.tracks.get(id)?.commits.toReversed() ?? [];
  const advice = `To reopen it, edit ${LIST} and commit that.`;
  if (commits.length === 0) throw new PerdureError("invalid", `The harness has no commit for feature ${id}. ${advice}`);
  const job = await harness.begin({ kind: "chore", feature: id, session: harness.keeper });
  await git.revert(commits).catch(async (error: unknown) => {
    await dismiss(harness, job);
    throw error;
  });
  const { tree } = await git.stage();
  const subject = oneLine(`Revert feature ${id}: ${feature.description}`, 72);
  const body = commits.map((commit) => `This reverts commit ${commit}.`).join("\n");
  await harness.update(job, { phase: "landing", landing: { tree, subject, body, mark: "reverted" } });
  await work(harness, job);
  const dependents = harness.backlog.passing().filter(({ dependsOn }) => dependsOn.includes(id));
  if (dependents.length > 0)
    harness.say(`These depend on it, and may now fail: ${dependents.map((each) => each.id).join(", ")}`);
}
