import type { Session } from "../../api/views.js";
import type { Header, Pending } from "../../session/format/state.js";
import { statusOf } from "../../session/policy/status.js";
import type { Listed } from "../../store/store.js";
import { type Core, listingOf, whyStuck } from "../core.js";
import { parentOf } from "../family.js";

export function pendingOf(header: Header): Pending[] {
  return header.pending.map(({ seq: _seq, ...pending }) => pending);
}

export function viewOf(core: Core, { header, held }: Listed): Session {
  const { id, name, title, owner, model, approve, project, head, parent, tasks, todos, usage } = header;
  const status = statusOf(header);
  const stuck = status === "running" && !held ? whyStuck(core, header) : undefined;
  return {
    id,
    name,
    title,
    owner,
    model,
    approve,
    workspace: core.workspaces.pathOf(header.workspace),
    project,
    head,
    parent,
    spawnedBy: parentOf(header) ?? null,
    status,
    error: (status === "failed" ? header.last?.error : stuck) ?? null,
    awake: held,
    pending: pendingOf(header),
    tasks,
    todos,
    usage,
    createdAt: new Date(header.createdAt).toISOString(),
    updatedAt: new Date(header.updatedAt).toISOString(),
  };
}

export async function currentView(core: Core, session: string): Promise<Session> {
  return viewOf(core, await listingOf(core, session));
}
