import { PerdureError } from "../../base/errors.js";
import type { EventOf, SessionEvent } from "../../session/format/events.js";
import type { Header, Spawn } from "../../session/format/state.js";
import type { Subagents } from "../../tools/tool.js";
import type { Engine } from "../engine/engine.js";
import type { HeldSession } from "../engine/leased-session.js";
import { childId, parentOf } from "../log/family.js";
import { branchWorkspace } from "../resources/branch-workspace.js";
import { placeOf, usesWorkspace } from "../resources/session-resources.js";

const READING_TOOLS = new Set(["read", "grep", "glob", "recall", "skill", "todo", "fetch", "task"]);
/** A sub-agent talks to its parent alone, and ends with its run. */
const NOT_FOR_SUBAGENTS = new Set(["ask", "schedule", "send_file"]);

const ROLE = {
  read: "You can look but not change anything.",
  fork: "You work in a copy of the files, and it decides whether to merge your changes.",
};

function toolsFor(engine: Engine, { tools }: Header, spawn: Spawn): string[] {
  return tools.filter((name) => {
    if (NOT_FOR_SUBAGENTS.has(name)) return false;
    if (name === "task") return spawn.ancestors.length < engine.settings.limits.subagentDepth;
    return spawn.mode === "fork" || READING_TOOLS.has(name) || engine.tools.get(name)?.readOnly === true;
  });
}

async function filesFor(
  held: HeldSession,
  id: string,
  mode: Spawn["mode"],
): Promise<Pick<EventOf<"created">, "workspace"> & { events: SessionEvent[] }> {
  const { engine, header } = held;
  if (mode === "read") return { workspace: header.workspace, events: [] };
  const workspace = await branchWorkspace(engine, header, id);
  if (!usesWorkspace(header)) return { workspace, events: [] };
  const taken = (await (await held.resources.workspace()).checkpoint()).checkpoint;
  // A second copy of a service would fight the parent's for its port.
  const checkpoint = taken.services > 0 ? { ...taken, shell: null, services: 0 } : taken;
  return { workspace, events: [{ type: "checkpoint", checkpoint, reason: "run" }] };
}

async function start(held: HeldSession, call: string, prompt: string, asked: Spawn["mode"]): Promise<string> {
  const { engine, header } = held;
  const id = childId(header.id, call);
  if (await engine.store.get(id)) return id;
  const mode = header.spawn?.mode === "read" ? "read" : asked;
  const spawn: Spawn = { ancestors: [...(header.spawn?.ancestors ?? []), header.id], call, mode };
  const { subagentDepth } = engine.settings.limits;
  if (spawn.ancestors.length > subagentDepth) {
    throw new PerdureError(
      "limit",
      `Sub-agents nest at most ${subagentDepth} deep (limits.subagentDepth). Do this yourself.`,
    );
  }
  const { workspace, events } = await filesFor(held, id, mode);
  const { owner, model, approve, project, group } = held.header;
  const instructions = held.state.context.instructions ?? undefined;
  const tools = toolsFor(engine, header, spawn);
  const role = `You are a sub-agent of another agent, which sees only your last reply. ${ROLE[mode]}`;
  // Copying the files can outlast a cancel, and nothing would then stop the child.
  if (!held.header.run?.calls.some((open) => open.id === call)) throw new PerdureError("conflict", "The run is over.");
  await engine.log.create([
    { type: "created", id, owner, name: null, model, approve, tools, instructions, workspace, project, group, spawn },
    ...events,
    { type: "notice", audience: "model", text: role },
    { type: "input", text: engine.mask(prompt), source: { kind: "agent" }, delivery: "queue" },
  ]);
  return id;
}

async function apply(held: HeldSession, id: string): Promise<{ files: string[]; conflicts: string[] }> {
  const { workspaces, store } = held.engine;
  const child = (await store.get(id))?.header;
  if (!child || parentOf(child) !== held.id || child.spawn?.mode !== "fork") {
    throw new PerdureError("not_found", `${id} is no sub-agent of yours that worked in a fork.`);
  }
  if (child.run) throw new PerdureError("conflict", "That sub-agent is still working.");
  const { checkpoint } = await workspaces.capture(placeOf(child));
  return workspaces.apply(child.origin, checkpoint, (await held.resources.workspace()).root);
}

export function subagentsOf(held: HeldSession, call: string): Subagents {
  return { start: (prompt, mode) => start(held, call, prompt, mode), apply: (child) => apply(held, child) };
}
