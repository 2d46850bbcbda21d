import { existsSync } from "node:fs";
import { parentOf, toAncestors } from "../../session/family.js";
import type { SessionEvent } from "../../session/format/events.js";
import { ADMIN, type Header } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { everyHeader } from "./find.js";

/** A fork copies its git history and ignored files at first use, so it must do that before their source goes. */
async function fillForksOf(engine: Engine, header: Header): Promise<void> {
  const { workspaces } = engine;
  const path = workspaces.pathOf(header.workspace);
  if (header.workspace.kind !== "managed" || header.workspace.name !== header.id || !existsSync(path)) return;
  for await (const { id, owner, workspace: ref, checkpoint } of everyHeader(engine, { owner: header.owner })) {
    if (ref.kind !== "managed" || ref.source !== path || !checkpoint || existsSync(workspaces.pathOf(ref))) continue;
    const place = { session: id, ref, checkpoint: { ...checkpoint, shell: null, services: 0 } };
    const plain = { trusted: owner === ADMIN, toolchain: undefined, protectedPaths: [], onTaskEnd: (): void => {} };
    await (await workspaces.open({ ...place, ...plain })).close();
  }
}

async function remove(engine: Engine, header: Header): Promise<void> {
  const { id, owner } = header;
  const children: Header[] = [];
  await engine.scheduler.sleep(id, "now");
  for await (const child of everyHeader(engine, { owner, scope: { childrenOf: id } })) children.push(child);
  for (const child of children) await remove(engine, child);
  await fillForksOf(engine, header);
  await engine.store.delete(id);
  // A waker may have started it again in between.
  await engine.scheduler.sleep(id, "now");
  await engine.workspaces.remove(id);
  await engine.peers?.send(null, { type: "deleted", session: id }).catch(() => undefined);
}

/** A parent that waits for this sub-agent gets its one outcome. */
async function tellParent(engine: Engine, header: Header): Promise<void> {
  const parent = parentOf(header);
  if (!header.spawn || parent === undefined || !(await engine.store.get(parent))) return;
  const withdrawn = header.pending.map(({ id }): SessionEvent => ({ type: "withdrawn", id }));
  const result = {
    type: "call_finished",
    call: header.spawn.call,
    status: "error",
    output: "The sub-agent was deleted.",
  } as const;
  await engine.log.append(parent, [result], { also: toAncestors(header, withdrawn) });
  engine.scheduler.wake(parent);
}

export async function deleteSession(engine: Engine, header: Header): Promise<void> {
  if (header.run) await tellParent(engine, header);
  await remove(engine, header);
}
