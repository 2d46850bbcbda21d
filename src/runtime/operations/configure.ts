import { randomUUID } from "node:crypto";
import { realpath } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import type { CreateSession, UpdateSession } from "../../api/requests.js";
import type { Session } from "../../api/views.js";
import type { Toolchain } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import { CONNECT_ADVICE } from "../../model/advice.js";
import { instructedBy } from "../../session/fold/header.js";
import type { EventOf } from "../../session/format/events.js";
import { ADMIN, type Approve, type Header } from "../../session/format/state.js";
import { identifyProject } from "../../workspace/project.js";
import { directoryHere } from "../cluster/bound.js";
import { appendTo, type Core, hasTool, MCP_PREFIX } from "../core.js";
import { childId } from "../family.js";
import { allows } from "../kit.js";
import { TOOLCHAIN } from "../resources/session-resources.js";
import { checkTextSize, requireAdmin } from "./checks.js";
import { keepModel } from "./stand-in-model.js";
import { viewOf } from "./view.js";

// Making a session, and changing what it was made with.

type Location = Pick<Header, "workspace" | "project">;

export function newSessionId(): string {
  return `session-${randomUUID()}`;
}

export async function locate(core: Core, directory: string): Promise<Location> {
  const project = await identifyProject(directory, core.settings.home);
  return { workspace: directoryHere(core, await realpath(directory)), project };
}

function usableModel(core: Core, model: string | undefined): string {
  if (model === undefined) throw new PerdureError("invalid", `No model is configured. ${CONNECT_ADVICE}`);
  const problem = core.models.problem(model);
  if (problem !== undefined) throw new PerdureError("invalid", problem);
  return model;
}

export function usableTools(core: Core, owner: string, asked: readonly string[] | undefined): string[] {
  const known = [...core.tools.keys(), ...(core.mcp ? [`${MCP_PREFIX}*`] : [])];
  const configured = core.settings.tools ?? known;
  const tools = [...new Set(asked ?? configured)];
  for (const name of tools) {
    if (!hasTool(core, name)) {
      throw new PerdureError(
        "invalid",
        `There is no tool named "${name}". The tools are: ${known.join(", ") || "none"}.`,
      );
    }
    if (!configured.some((pattern) => allows(pattern, name))) requireAdmin(owner, `turn on the tool ${name}`);
  }
  return tools;
}

function cleanInstructions(core: Core, instructions: string): string {
  checkTextSize(core, "The text of the instructions", instructions);
  return core.clean(instructions);
}

function checkHostAccess(owner: string, { cwd, toolchain }: UpdateSession): void {
  if (cwd !== undefined) requireAdmin(owner, "choose a cwd");
  if (toolchain !== undefined) requireAdmin(owner, "pass a toolchain");
}

async function keepToolchain({ store }: Core, session: string, toolchain: Toolchain | undefined): Promise<void> {
  if (!toolchain || isDeepStrictEqual((await store.records.get(TOOLCHAIN, session))?.value, toolchain)) return;
  await store.records.put(TOOLCHAIN, session, toolchain, { session });
}

export async function create(core: Core, owner: string, request: CreateSession, group?: true): Promise<Session> {
  const { settings } = core;
  checkHostAccess(owner, request);
  const id = request.id ?? newSessionId();
  const directory = request.cwd ?? (owner === ADMIN && !group ? settings.workspace : undefined);
  const managed: Location = { workspace: { kind: "managed", name: id }, project: null };
  const created: EventOf<"created"> = {
    type: "created",
    id,
    owner,
    name: request.name ?? null,
    model: usableModel(core, request.model ?? core.defaultModel),
    approve: request.approve ?? settings.approve,
    tools: usableTools(core, owner, request.tools),
    instructions: request.instructions === undefined ? undefined : cleanInstructions(core, request.instructions),
    ...(directory === undefined ? managed : await locate(core, directory)),
    maxCost: request.maxCost,
    group,
  };
  const header = await core.store.create([created]);
  await keepToolchain(core, id, request.toolchain);
  return viewOf(core, { header, held: false });
}

async function moveOf(core: Core, header: Header, cwd: string | undefined): Promise<Partial<Location>> {
  if (cwd === undefined) return {};
  if (header.workspace.kind === "managed") {
    throw new PerdureError("invalid", "This session's files are kept in the home, so it has no directory to move.");
  }
  const location = await locate(core, cwd);
  return core.workspaces.pathOf(location.workspace) === header.workspace.path ? {} : location;
}

/** Sub-agents at work follow, so that turning approvals on holds back all of a session's changes. */
async function passDown(core: Core, session: string, approve: Approve): Promise<void> {
  const header = (await core.store.get(session))?.header;
  for (const { id } of header?.run?.calls ?? []) {
    const child = (await core.store.get(childId(session, id)))?.header;
    if (!child?.spawn) continue;
    await appendTo(core, child.id, [{ type: "configured", approve }]);
    await passDown(core, child.id, approve);
  }
}

/** Stores only what differs, so that asking for what already holds adds no entry. */
export async function update(core: Core, header: Header, changes: UpdateSession): Promise<void> {
  checkHostAccess(header.owner, changes);
  const { name, model, approve, tools, maxCost } = changes;
  const event: EventOf<"configured"> = { type: "configured", ...(await moveOf(core, header, changes.cwd)) };
  if (name !== undefined && name !== header.name) event.name = name;
  if (model !== undefined && model !== header.model) event.model = usableModel(core, model);
  if (approve !== undefined && approve !== header.approve) event.approve = approve;
  if (maxCost !== undefined && maxCost !== (header.maxCost ?? null)) event.maxCost = maxCost;
  if (tools && JSON.stringify(tools) !== JSON.stringify(header.tools))
    event.tools = usableTools(core, header.owner, tools);
  const instructions = changes.instructions && cleanInstructions(core, changes.instructions);
  if (instructions !== undefined && instructedBy(instructions) !== header.instructed) event.instructions = instructions;
  if (Object.keys(event).length > 1) await appendTo(core, header.id, [event]);
  if (event.approve) await passDown(core, header.id, event.approve);
  if (model !== undefined) await keepModel(core, header);
  await keepToolchain(core, header.id, changes.toolchain);
}
