import { messageOf } from "../../base/errors.js";
import type { OperationPlan } from "../../session/format/state.js";
import { operationStopped, undoAdvice } from "../../session/policy/decide-operation.js";
import { checkpointOutsideChanges } from "../resources/checkpoints.js";
import type { Uses } from "../services.js";
import { merge } from "./merge.js";
import { restore } from "./restore.js";
import type { Commit, SessionView } from "./step.js";

type Needs = Uses<"store" | "workspaces" | "peers" | "mask" | "now" | "warn" | "serve">;

/** Finishes a rewind or an apply whose process died, or says why it can't. Either way the session is free again. */
export function finishOperation(services: Needs, session: SessionView, plan: OperationPlan): Commit {
  const what = `The process died during "${session.header.exec}"`;

  /** A gateway's warnings go to its log, which the session's owner does not read. */
  function tell(text: string): void {
    if (!services.serve) services.warn(services.mask(text));
  }

  function failed(error: unknown): Commit {
    const why = `${what}, which may be half done. Finishing it failed: ${messageOf(error)}`;
    tell(why + undoAdvice(plan));
    return { events: [operationStopped(session.header, why)] };
  }

  function finished(commit: Commit, notes: string[]): Commit {
    const text = [`${what}, which is now finished.${undoAdvice(plan)}`, ...notes].join("\n");
    tell(text);
    return { ...commit, next: () => [announce(text)] };
  }

  /** The edits that a rewind has spared are saved too. If that fails, the next step that needs the files does it. */
  async function announce(text: string): Promise<Commit> {
    const spared = plan.kind === "rewind" ? checkpointOutsideChanges(services, session, "hand_edits") : undefined;
    return { events: [{ type: "notice", audience: "people", text }, ...((await spared?.catch(() => [])) ?? [])] };
  }

  async function finish(): Promise<Commit> {
    if (plan.kind === "rewind") {
      const { commit, notes } = await restore(services, session, plan, session.header.checkpoint ?? undefined);
      return finished(commit, notes);
    }
    // The files may have been edited since the first try, and a merge changes edited files too.
    const events = plan.directory ? [] : await checkpointOutsideChanges(services, session, "cut_off");
    return { events, next: () => [merge(services, session, plan).then(({ commit }) => finished(commit, []), failed)] };
  }

  return { events: [{ type: "operation_resumed" }], next: () => [finish().catch(failed)] };
}
