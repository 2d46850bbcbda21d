import { outageTimes } from "../../api/outage.js";
import type { Session } from "../../api/views.js";
import { parentOf } from "../../session/family.js";
import { ADMIN, type Header, type Pending } from "../../session/format/state.js";
import { modelOf } from "../../session/policy/outage.js";
import { dueAt, isBlocked, statusOf } from "../../session/policy/status.js";
import type { Listed } from "../../store/store.js";
import type { Engine } from "../engine/engine.js";
import { whyStuck } from "../engine/runnable.js";
import { listingOf } from "../services.js";

export function pendingOf(header: Header): Pending[] {
  return header.pending.map(({ seq: _seq, ...pending }) => pending);
}

function outageOf(header: Header): Session["outage"] {
  const { outage, failure, failures = 0 } = header.run ?? {};
  if (!outage || failure?.kind !== "transient" || isBlocked(header)) return null;
  return { cause: failure.message, tries: failures, ...outageTimes(outage) };
}

function activityOf({ run, exec, compaction }: Header): Session["activity"] {
  const begun = run?.calls.filter(({ phase }) => ["started", "resumed", "deferred"].includes(phase)) ?? [];
  const more = { calls: begun.map(({ id }) => id), ...(run?.failure && { failure: run.failure.message }) };
  if (run?.stopping) return { kind: "stopping", ...more };
  if (exec !== undefined) return { kind: "command", ...more };
  if (compaction?.attempts) return { kind: "compacting", ...more };
  return { kind: run?.calls.length ? "calls" : "model", ...more };
}

export function viewOf(engine: Engine, { header, held, heldBy }: Listed): Session {
  const { id, name, title, owner, model, approve, project, head, parent, tasks, todos, usage } = header;
  const status = statusOf(header);
  const stuck =
    !held && (status === "running" || (dueAt(header) ?? Infinity) <= engine.now())
      ? whyStuck(engine, header)
      : undefined;
  return {
    id,
    name,
    title,
    owner,
    agent: header.agent ?? null,
    model,
    ...(header.reasoning && { reasoning: header.reasoning }),
    approve,
    workspace: engine.workspaces.pathOf(header.workspace),
    project,
    head,
    parent,
    spawnedBy: parentOf(header) ?? null,
    status,
    error: (status === "failed" ? header.last?.error : stuck) ?? null,
    outage: outageOf(header),
    ...(status === "running" && { activity: activityOf(header) }),
    fallback: modelOf(header) === model ? null : modelOf(header),
    awake: held,
    ...(heldBy && owner === ADMIN && { heldBy }),
    pending: pendingOf(header),
    tasks,
    todos,
    usage,
    createdAt: new Date(header.createdAt).toISOString(),
    updatedAt: new Date(header.updatedAt).toISOString(),
  };
}

export async function currentView(engine: Engine, session: string): Promise<Session> {
  return viewOf(engine, await listingOf(engine, session));
}
