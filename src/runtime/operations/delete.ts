import { existsSync } from "node:fs";
import type { SessionEvent } from "../../session/format/events.js";
import { ADMIN, type Header } from "../../session/format/state.js";
import { appendTo, type Core } from "../core.js";
import { parentOf, toAncestors } from "../family.js";
import { everyHeader } from "./find.js";

/** A fork copies its git history and ignored files at first use, so it must do that before their source goes. */
async function fillForksOf(core: Core, header: Header): Promise<void> {
  const { workspaces } = core;
  const path = workspaces.pathOf(header.workspace);
  if (header.workspace.kind !== "managed" || header.workspace.name !== header.id || !existsSync(path)) return;
  for await (const { id, owner, workspace: ref, checkpoint } of everyHeader(core, { owner: header.owner })) {
    if (ref.kind !== "managed" || ref.source !== path || !checkpoint || existsSync(workspaces.pathOf(ref))) continue;
    const place = { session: id, ref, checkpoint: { ...checkpoint, shell: null, services: 0 } };
    const plain = { trusted: owner === ADMIN, toolchain: undefined, protectedPaths: [], onTaskEnd: (): void => {} };
    await (await workspaces.open({ ...place, ...plain })).close();
  }
}

async function remove(core: Core, header: Header): Promise<void> {
  const { id, owner } = header;
  const children: Header[] = [];
  await core.scheduler.sleep(id, "now");
  for await (const child of everyHeader(core, { owner, scope: { childrenOf: id } })) children.push(child);
  for (const child of children) await remove(core, child);
  await fillForksOf(core, header);
  await core.store.delete(id);
  // A waker may have started it again in between.
  await core.scheduler.sleep(id, "now");
  await core.workspaces.remove(id);
  await core.peers?.send(null, { type: "deleted", session: id }).catch(() => undefined);
}

/** A parent that waits for this sub-agent gets its one outcome. */
async function tellParent(core: Core, header: Header): Promise<void> {
  const parent = parentOf(header);
  if (!header.spawn || parent === undefined || !(await core.store.get(parent))) return;
  const withdrawn = header.pending.map(({ id }): SessionEvent => ({ type: "withdrawn", id }));
  const result = {
    type: "call_finished",
    call: header.spawn.call,
    status: "error",
    output: "The sub-agent was deleted.",
  } as const;
  await appendTo(core, parent, [result], { also: toAncestors(header, withdrawn) });
  core.scheduler.wake(parent);
}

export async function deleteSession(core: Core, header: Header): Promise<void> {
  if (header.run) await tellParent(core, header);
  await remove(core, header);
}
