import type { SearchSessions } from "../../api/requests.js";
import type { FoundSessions } from "../../api/views.js";
import { ignoring } from "../../base/errors.js";
import { fold } from "../../store/search-terms.js";
import type { Engine } from "../engine/engine.js";
import { checkTextSize } from "./checks.js";
import { viewOf } from "./view.js";

const DEFAULT_PAGE = 30;
const LISTED_AT_ONCE = 500;

/** Walks the list of sessions, so one that holds the words many times hides no other. */
export async function searchSessions(engine: Engine, owner: string, query: SearchSessions): Promise<FoundSessions> {
  const { store } = engine;
  const { q: text, limit = DEFAULT_PAGE } = query;
  checkTextSize(engine, "The search text", text);
  const folded = fold(text.trim());
  const results: FoundSessions["results"] = [];
  if (folded === "") return { results, next: null };
  const candidates = new Set(await store.sessionsWith(owner, text));
  let { cursor } = query;
  do {
    const range = { owner, scope: "all", cursor } as const;
    const { sessions, next } = await store.list({ ...range, limit: LISTED_AT_ONCE });
    for (const [at, listed] of sessions.entries()) {
      const { id, name, title } = listed.header;
      const inText = candidates.has(id) && store.search({ text, within: { session: id }, limit: 1 });
      const [hit] = (inText && (await inText.catch(ignoring("not_found")))) || [];
      if (!hit && !fold(`${name ?? ""}\n${title}`).includes(folded)) continue;
      if (results.length === limit)
        return { results, next: at === 0 ? (cursor ?? null) : (await store.list({ ...range, limit: at })).next };
      results.push({ session: viewOf(engine, listed), ...(hit && { hit }) });
    }
    cursor = next ?? undefined;
  } while (cursor !== undefined);
  return { results, next: null };
}
