import type { Approval, OperatorAnswer } from "../../api/admin.js";
import { isSessionId } from "../../api/session-id.js";
import type { Session } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { AWAITS_OPERATOR } from "../../session/fold/projection.js";
import type { Header } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { entryAt } from "../log/contents.js";
import { settle } from "../operations/control.js";
import { currentView } from "../operations/view.js";

/** Oldest first. A sub-agent's approval is listed once, under its top session. */
export async function listApprovals({ store }: Engine): Promise<Approval[]> {
  const approvals: Approval[] = [];
  for (const { key } of await store.records.list(AWAITS_OPERATOR)) {
    const header = (await store.get(key))?.header;
    if (!header) continue;
    const { id: session, name, owner, agent = null } = header;
    for (const { id, tool, args, preview, by, seq } of header.pending) {
      if (by !== "operator") continue;
      const since = (await entryAt({ store }, session, seq))?.at ?? header.updatedAt;
      approvals.push({ id, session, name, owner, agent, tool, args, preview, since: new Date(since).toISOString() });
    }
  }
  return approvals.sort((a, b) => a.since.localeCompare(b.since));
}

/** Names are per owner, so a name means the session that has this approval. */
async function sessionAsking(engine: Engine, session: string, id: string): Promise<Header | undefined> {
  const byName = (each: Approval): boolean => each.id === id && each.name === session;
  const found = isSessionId(session) ? session : (await listApprovals(engine)).find(byName)?.session;
  return found === undefined ? undefined : (await engine.store.get(found))?.header;
}

export async function settleApproval(
  engine: Engine,
  session: string,
  id: string,
  answer: OperatorAnswer,
): Promise<Session> {
  const header = await sessionAsking(engine, session, id);
  if (!header) {
    const what = `"${oneLine(String(id), 64)}" in the session "${oneLine(String(session), 200)}"`;
    throw new PerdureError("not_found", `No approval ${what} waits. \`perdure approvals\` lists those that do.`);
  }
  await settle(engine, header, id, answer, "operator");
  return currentView(engine, header.id);
}
