import type { Fork } from "../../api/requests.js";
import type { Session } from "../../api/views.js";
import { newSessionId } from "../../session/family.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import type { Header } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { branchWorkspace } from "../resources/branch-workspace.js";
import { checkpointAt, checkpointNow } from "../resources/checkpoints.js";
import { TOOLCHAIN, usesWorkspace } from "../resources/session-resources.js";
import { checkNotSubagent } from "./checks.js";
import { stateAt } from "./state-at.js";
import { viewOf } from "./view.js";

async function forkPoint(
  engine: Engine,
  header: Header,
  at?: number,
): Promise<{ from: Header; checkpoint: Checkpoint | null }> {
  if (at === undefined) {
    // In the middle of a call the files may be half written.
    const midStep = header.exec !== undefined || header.run?.calls.some(({ phase }) => phase === "started");
    return { from: header, checkpoint: (midStep && header.checkpoint) || (await checkpointNow(engine, header)) };
  }
  const state = await stateAt(engine, header, at);
  return {
    from: state.header,
    checkpoint: (await checkpointAt(engine, header, state)) ?? (await checkpointNow(engine, header)),
  };
}

/** One entry. The conversation is shared with the parent, and the files are made at first use. */
export async function fork(engine: Engine, header: Header, { at, name }: Fork): Promise<Session> {
  checkNotSubagent(header);
  const { records } = engine.store;
  const id = newSessionId();
  const { from, checkpoint } = await forkPoint(engine, header, at);
  const workspace = await branchWorkspace(engine, header, id);
  const forked = await engine.log.create(
    [{ type: "forked", id, parent: header.id, name: name ?? null, workspace, checkpoint }],
    from,
  );
  const toolchain = (await usesWorkspace(engine, header)) && (await records.get(TOOLCHAIN, header.id));
  if (toolchain) await records.put(TOOLCHAIN, id, toolchain.value, { session: id });
  return viewOf(engine, { header: forked, held: false });
}
