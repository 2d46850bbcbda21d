import { PerdureError } from "../../base/errors.js";
import { childId, parentOf } from "../../session/family.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import type { EventOf, SessionEvent } from "../../session/format/events.js";
import type { Spawn, State } from "../../session/format/state.js";
import { isReadOnly } from "../../session/policy/permissions.js";
import type { Subagents } from "../../tools/tool.js";
import { type Agent, agentOf } from "../agents/agent.js";
import { inheritedTools } from "../agents/deployed.js";
import { branchWorkspace } from "../resources/branch-workspace.js";
import { customAmong } from "../resources/run-setup.js";
import { sessionFilesOf, usesWorkspace } from "../resources/session-resources.js";
import type { Uses } from "../services.js";
import type { SessionView } from "./step.js";

type Needs = Uses<"agents" | "settings" | "store" | "tools" | "workspaces" | "peers">;

const ROLE = {
  read: "You can look but not change anything.",
  fork: "You work in a copy of the files, and it decides whether to merge your changes.",
};

/** An agent among the parent's tools has its own model, tools and instructions. Any other sub-agent has its parent's. */
function makeupOf(
  services: Needs,
  { header, context }: State,
  spawn: Spawn,
  agent: Agent | undefined,
): Pick<EventOf<"created">, "agent" | "model" | "tools" | "customTools" | "instructions"> {
  if (agent) {
    const tools = [...agent.toolNames];
    return { agent: agent.name, model: agent.model ?? header.model, tools, customTools: customAmong(agent, tools) };
  }
  const tools = inheritedTools(services, header, spawn);
  return {
    agent: header.agent,
    model: header.model,
    tools,
    customTools: header.customTools,
    instructions: context.instructions ?? undefined,
  };
}

async function filesFor(
  services: Needs,
  { header, resources }: SessionView,
  id: string,
  mode: Spawn["mode"],
): Promise<Pick<EventOf<"created">, "workspace"> & { events: SessionEvent[] }> {
  if (mode === "read") return { workspace: header.workspace, events: [] };
  const workspace = await branchWorkspace(services, header, id);
  if (!(await usesWorkspace(services, header))) return { workspace, events: [] };
  const taken = (await (await resources.workspace()).checkpoint()).checkpoint;
  // A second copy of a service would fight the parent's for its port.
  const checkpoint = taken.services > 0 ? { ...taken, shell: null, services: 0 } : taken;
  return { workspace, events: [{ type: "checkpoint", checkpoint, reason: "run" }] };
}

/** Undefined when the call has its sub-agent already. */
async function openingEvents(
  services: Needs,
  session: SessionView,
  call: string,
  prompt: string,
  asked: Spawn["mode"],
  agent: Agent | undefined,
): Promise<SessionEvent[] | undefined> {
  const { header } = session;
  const id = childId(header.id, call);
  if (await services.store.get(id)) return undefined;
  const mode = isReadOnly(header) && !agent ? "read" : asked;
  const spawn: Spawn = {
    ancestors: [...(header.spawn?.ancestors ?? []), header.id],
    call,
    mode,
    ...(agent && { named: true }),
  };
  const { subagentDepth } = services.settings.limits;
  if (!agent && spawn.ancestors.length > subagentDepth) {
    throw new PerdureError(
      "limit",
      `Sub-agents nest at most ${subagentDepth} deep (limits.subagentDepth). Do this yourself.`,
    );
  }
  const { workspace, events } = await filesFor(services, session, id, mode);
  const { owner, approve, project, group, outageMs, reasoning } = session.header;
  const makeup = makeupOf(services, session.state, spawn, agent);
  const limits = agent && mode === "read" ? "" : ` ${ROLE[mode]}`;
  const role = `You are a sub-agent of another agent, which sees only your last reply.${limits}`;
  // Copying the files can outlast a cancel, and nothing would then stop the child.
  if (!session.header.run?.calls.some((open) => open.id === call))
    throw new PerdureError("conflict", "The run is over.");
  return [
    {
      type: "created",
      id,
      owner,
      name: null,
      ...makeup,
      approve,
      workspace,
      project,
      group,
      outageMs,
      reasoning,
      spawn,
    },
    ...events,
    { type: "notice", audience: "model", text: role },
    { type: "input", text: prompt, source: { kind: "agent" }, delivery: "queue" },
  ];
}

/** The files of a sub-agent that worked in a fork, as it got them and as it left them. */
async function workOf(
  { workspaces, store }: Needs,
  session: SessionView,
  id: string,
): Promise<[Checkpoint | null, Checkpoint]> {
  const child = (await store.get(id))?.header;
  if (!child || parentOf(child) !== session.id || child.spawn?.mode !== "fork") {
    throw new PerdureError("not_found", `${id} is no sub-agent of yours that worked in a fork.`);
  }
  if (child.run) throw new PerdureError("conflict", "That sub-agent is still working.");
  return [child.origin, (await workspaces.capture(sessionFilesOf(child))).checkpoint];
}

/** `onStart` gets a new sub-agent's opening events, which belong in the call's commit. */
export function subagentsOf(
  services: Needs,
  session: SessionView,
  call: string,
  onStart: (events: SessionEvent[] | undefined) => void,
): Subagents {
  return {
    async start(prompt, mode, agent) {
      onStart(await openingEvents(services, session, call, prompt, mode, agentOf(services, { agent })));
      return childId(session.id, call);
    },
    changes: async (child) => services.workspaces.diff(...(await workOf(services, session, child))),
    apply: async (child) =>
      services.workspaces.apply(
        ...(await workOf(services, session, child)),
        (await session.resources.workspace()).root,
      ),
  };
}
