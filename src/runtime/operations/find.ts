import type { ListSessions } from "../../api/requests.js";
import type { Hit, SessionPage } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { maskName } from "../../session/format/mask.js";
import type { Header } from "../../session/format/state.js";
import type { Listed, ListQuery } from "../../store/store.js";
import { identifyProject } from "../../workspace/project.js";
import type { Engine } from "../engine/engine.js";
import { listingOf, unknownSession } from "../services.js";
import { checkTextSize, requireAdmin } from "./checks.js";
import { viewOf } from "./view.js";

const DEFAULT_PAGE = 50;
const LONGEST_REFERENCE = 200;

/** A name that holds a secret is stored masked, but one from an earlier release may not be. */
async function resolve({ store, mask }: Engine, owner: string, reference: string): Promise<string[]> {
  const found = await store.resolve(owner, reference);
  const masked = found.length > 0 ? reference : maskName(reference, mask);
  return masked === reference ? found : store.resolve(owner, masked);
}

/** Another owner's session looks exactly like one that does not exist. */
export async function findSession(engine: Engine, owner: string, reference: string): Promise<Listed> {
  if (typeof reference !== "string") throw new PerdureError("invalid", "A session's id or name must be a string.");
  const shown = (): string => oneLine(reference, LONGEST_REFERENCE);
  if (reference.length > LONGEST_REFERENCE || reference.includes("\0")) throw unknownSession(shown());
  const listed = reference.startsWith("session-") ? await engine.store.get(reference) : undefined;
  if (listed?.header.owner === owner) return listed;
  const [id, ...others] = await resolve(engine, owner, reference);
  if (id === undefined) throw unknownSession(shown());
  if (others.length === 0) return listingOf(engine, id);
  throw new PerdureError(
    "invalid",
    `"${shown()}" fits several sessions: ${[id, ...others].join(", ")}. Give more of the id.`,
  );
}

export async function list(engine: Engine, owner: string, query: ListSessions): Promise<SessionPage> {
  const { limit = DEFAULT_PAGE, cursor, cwd, childrenOf, working } = query;
  if (cwd !== undefined) requireAdmin(owner, "name a directory");
  const project = cwd === undefined ? undefined : (await identifyProject(cwd, engine.settings.home)).id;
  const parent = childrenOf === undefined ? undefined : await findSession(engine, owner, childrenOf);
  const scope = parent ? { childrenOf: parent.header.id } : "top";
  const having = working ? "work" : undefined;
  const { sessions, next } = await engine.store.list({ owner, project, scope, having, limit, cursor });
  return { sessions: sessions.map((listed) => viewOf(engine, listed)), next };
}

export async function* everyHeader(
  engine: Pick<Engine, "store">,
  query: Omit<ListQuery, "limit" | "cursor">,
): AsyncIterable<Header> {
  let cursor: string | undefined;
  do {
    const { sessions, next } = await engine.store.list({ ...query, limit: 500, cursor });
    for (const { header } of sessions) yield header;
    cursor = next ?? undefined;
  } while (cursor !== undefined);
}

export function search(engine: Engine, owner: string, text: string, limit: number): Promise<Hit[]> {
  checkTextSize(engine, "The search text", text);
  return engine.store.search({ text, within: { owner }, limit });
}
