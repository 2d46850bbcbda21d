import { realpath } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import type { CreateSession, UpdateSession } from "../../api/requests.js";
import type { Session } from "../../api/views.js";
import type { Toolchain } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import { sameJson } from "../../base/json.js";
import { CONNECT_ADVICE } from "../../model/advice.js";
import { childId, newSessionId } from "../../session/family.js";
import { instructedBy } from "../../session/fold/header.js";
import type { EventOf } from "../../session/format/events.js";
import { maskName } from "../../session/format/mask.js";
import { ADMIN, type Approve, type Header } from "../../session/format/state.js";
import { identifyProject } from "../../workspace/project.js";
import { checkMayWaive, choseSandboxMode } from "../access/rules.js";
import { type Agent, agentOf, setsItsOwn } from "../agents/agent.js";
import { boundElsewhere, directoryHere } from "../cluster/bound.js";
import type { Engine } from "../engine/engine.js";
import { allows, customAmong, hasTool, MCP_PREFIX } from "../resources/run-setup.js";
import { TOOLCHAIN } from "../resources/session-resources.js";
import { chosenAgent } from "./agents.js";
import { checkTextSize, requireAdmin } from "./checks.js";
import { keepModel } from "./stand-in-model.js";
import { viewOf } from "./view.js";

// Making a session, and changing what it was made with.

type Location = Pick<Header, "workspace" | "project">;

export async function locate(engine: Engine, directory: string): Promise<Location> {
  const project = await identifyProject(directory, engine.settings.home);
  return { workspace: directoryHere(engine, await realpath(directory)), project };
}

export function usableModel(engine: Engine, model: string | undefined): string {
  if (model === undefined) throw new PerdureError("invalid", `No model is configured. ${CONNECT_ADVICE}`);
  const problem = engine.models.problem(model);
  if (problem !== undefined) throw new PerdureError("invalid", problem);
  return model;
}

export function usableTools(engine: Engine, owner: string, asked: readonly string[] | undefined): string[] {
  const known = [...engine.tools.keys(), ...(engine.mcp ? [`${MCP_PREFIX}*`] : [])];
  const configured = engine.settings.tools ?? known;
  const tools = [...new Set(asked ?? configured)];
  for (const name of tools) {
    if (!hasTool(engine, name)) {
      throw new PerdureError(
        "invalid",
        `There is no tool named "${name}". The tools are: ${known.join(", ") || "none"}.`,
      );
    }
    if (!configured.some((pattern) => allows(pattern, name))) requireAdmin(owner, `turn on the tool ${name}`);
  }
  return tools;
}

function cleanInstructions(engine: Engine, instructions: string): string {
  checkTextSize(engine, "The text of the instructions", instructions);
  return engine.mask(instructions);
}

function checkHostAccess(owner: string, { cwd, toolchain }: UpdateSession): void {
  if (cwd !== undefined) requireAdmin(owner, "choose a cwd");
  if (toolchain !== undefined) requireAdmin(owner, "pass a toolchain");
}

async function keepToolchain({ store }: Engine, session: string, toolchain: Toolchain | undefined): Promise<void> {
  if (!toolchain || isDeepStrictEqual((await store.records.get(TOOLCHAIN, session))?.value, toolchain)) return;
  await store.records.put(TOOLCHAIN, session, toolchain, { session });
}

async function defaultMode(
  engine: Engine,
  owner: string,
  request: CreateSession,
  project: Header["project"],
): Promise<Approve> {
  const mode = request.defaultApprove ?? engine.settings.approve;
  return mode === "ask" && project && (await choseSandboxMode(engine, owner, project)) ? "sandbox" : mode;
}

/** An `internal` agent's session works in no directory. */
export async function create(
  engine: Engine,
  owner: string,
  request: CreateSession,
  group?: true,
  internal?: Agent,
): Promise<Session> {
  const { settings } = engine;
  checkHostAccess(owner, request);
  checkMayWaive(engine, owner, request.approve);
  const id = request.id ?? newSessionId();
  const agent = internal ?? chosenAgent(engine, owner, request.agent);
  const instructions = agent?.instructions === undefined ? request.instructions : undefined;
  const directory = request.cwd ?? (owner === ADMIN && !group && !internal ? settings.workspace : undefined);
  const managed: Location = { workspace: { kind: "managed", name: id }, project: null };
  const model = usableModel(engine, agent?.model ?? request.model ?? engine.defaultModel);
  const tools = agent ? [...agent.toolNames] : usableTools(engine, owner, request.tools);
  const location = directory === undefined ? managed : await locate(engine, directory);
  const created: EventOf<"created"> = {
    type: "created",
    id,
    owner,
    name: request.name ?? null,
    agent: agent?.name,
    model,
    approve: request.approve ?? (await defaultMode(engine, owner, request, group ? null : location.project)),
    tools,
    customTools: customAmong(agent ?? engine, tools),
    instructions: instructions === undefined ? undefined : cleanInstructions(engine, instructions),
    ...location,
    maxCost: request.maxCost,
    outageMs: request.outageMs,
    group,
  };
  const header = await engine.log.create([created]);
  await keepToolchain(engine, id, request.toolchain);
  return viewOf(engine, { header, held: false });
}

async function moveOf(engine: Engine, header: Header, cwd: string | undefined): Promise<Partial<Location>> {
  if (cwd === undefined) return {};
  if (header.workspace.kind === "managed") {
    throw new PerdureError("invalid", "This session's files are kept in the home, so it has no directory to move.");
  }
  const location = await locate(engine, cwd);
  const isSame = engine.workspaces.pathOf(location.workspace) === header.workspace.path;
  return isSame && boundElsewhere(engine, header) === undefined ? {} : location;
}

/** Sub-agents at work follow, so that turning approvals on holds back all of a session's changes. */
async function passDown(engine: Engine, session: string, approve: Approve): Promise<void> {
  const header = (await engine.store.get(session))?.header;
  for (const { id } of header?.run?.calls ?? []) {
    const child = (await engine.store.get(childId(session, id)))?.header;
    if (!child?.spawn) continue;
    await engine.log.append(child.id, [{ type: "configured", approve }]);
    await passDown(engine, child.id, approve);
  }
}

function checkNotDeclared(engine: Engine, header: Header, event: EventOf<"configured">): void {
  if (header.agent === undefined) return;
  const agent = agentOf(engine, header);
  const { model, instructions } = agent ?? {};
  const declared =
    (event.tools && "tools") ||
    (model && event.model && event.model !== model && "model") ||
    (instructions !== undefined && event.instructions && "instructions");
  if (declared) throw new PerdureError("invalid", setsItsOwn(header.agent, agent, declared));
}

/** Stores only what differs, so that asking for what already holds adds no entry. */
export async function update(engine: Engine, header: Header, changes: UpdateSession): Promise<void> {
  checkHostAccess(header.owner, changes);
  checkMayWaive(engine, header.owner, changes.approve);
  const { name, model, approve, tools, maxCost, outageMs, reasoning } = changes;
  const event: EventOf<"configured"> = { type: "configured", ...(await moveOf(engine, header, changes.cwd)) };
  if (name !== undefined && name !== header.name && (name && maskName(name, engine.mask)) !== header.name)
    event.name = name;
  if (model !== undefined && model !== header.model) event.model = usableModel(engine, model);
  if (approve !== undefined && approve !== header.approve) event.approve = approve;
  if (maxCost !== undefined && maxCost !== (header.maxCost ?? null)) event.maxCost = maxCost;
  if (outageMs !== undefined && outageMs !== (header.outageMs ?? null)) event.outageMs = outageMs;
  if (reasoning !== undefined && reasoning !== (header.reasoning ?? null)) event.reasoning = reasoning;
  if (
    tools &&
    !sameJson([tools, customAmong(agentOf(engine, header) ?? engine, tools)], [header.tools, header.customTools ?? []])
  ) {
    event.tools = header.agent === undefined ? usableTools(engine, header.owner, tools) : tools;
    event.customTools = customAmong(engine, event.tools);
  }
  const instructions = changes.instructions && cleanInstructions(engine, changes.instructions);
  if (instructions !== undefined && instructedBy(instructions) !== header.instructed) event.instructions = instructions;
  checkNotDeclared(engine, header, event);
  if (Object.keys(event).length > 1) await engine.log.append(header.id, [event]);
  if (event.approve) await passDown(engine, header.id, event.approve);
  if (model !== undefined) await keepModel(engine, header);
  await keepToolchain(engine, header.id, changes.toolchain);
}
