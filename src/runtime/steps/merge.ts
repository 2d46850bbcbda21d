import type { Applied } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { hashOf } from "../../base/secrets.js";
import { Checkpoint } from "../../session/format/checkpoint.js";
import type { PlanOf } from "../../session/format/state.js";
import { undoAdvice } from "../../session/policy/decide-operation.js";
import { checkpointAfterStep } from "../resources/checkpoints.js";
import { listingOf, type Uses } from "../services.js";
import type { Commit, SessionView } from "./step.js";

/** Records of what a session last merged into a directory, from which its next apply there goes on. */
export const APPLIED = "applied";

/** A parent's directory is known by its session, so that an earlier apply is found after a move. */
export async function earlierApply(
  { store }: Uses<"store">,
  fork: string,
  parent: string,
  directory: string | undefined,
): Promise<{ key: string; earlier: Checkpoint | undefined }> {
  const key = `${fork} ${directory ? hashOf(directory) : parent}`;
  return { key, earlier: Checkpoint.safeParse((await store.records.get(APPLIED, key))?.value).data };
}

/** Carries out a planned apply, which `commit` ends. What an earlier try has merged merges again without a change. */
export async function merge(
  services: Uses<"store" | "workspaces" | "peers">,
  session: SessionView,
  plan: PlanOf<"apply">,
): Promise<{ commit: Commit; applied: Applied }> {
  const { fork, changed, node } = plan;
  const { records } = services.store;
  if (node !== undefined && node !== services.peers?.node)
    throw new PerdureError("conflict", `${plan.directory} is on the node ${node}. Apply again there.`);
  const { origin } = (await listingOf(services, fork)).header;
  const directory = plan.directory ?? (await session.resources.workspace()).root;
  const { key, earlier } = await earlierApply(services, fork, session.id, plan.directory);
  const { files, conflicts } = await services.workspaces.apply(origin, changed, directory, earlier);
  if (conflicts.length > 0)
    throw new PerdureError("conflict", `Nothing was changed, because these files conflict: ${conflicts.join(", ")}`);
  await records.put(APPLIED, key, changed, { session: fork });
  const { checkpoint, events } = plan.directory
    ? { checkpoint: undefined, events: [] }
    : await checkpointAfterStep(session);
  const output = `The changes were applied.${undoAdvice(plan)}`;
  const command = session.header.exec ?? "";
  const finished = { type: "exec_finished", command, exitCode: 0, output, quiet: true, checkpoint } as const;
  return { commit: { events: [finished, ...events] }, applied: { directory, files } };
}
