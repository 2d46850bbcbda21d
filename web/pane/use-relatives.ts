import { allPages } from "../../src/base/pages.js";
import type { Session } from "../../src/client/index.js";
import { useStore } from "../state/store.js";
import { type Loaded, useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";

/** Everything that shares a first ancestor with it, even a deleted one. Oldest first. */
function relativesOf(session: Session, all: readonly Session[]): Session[] {
  const parents = new Map([session, ...all].map(({ id, parent }) => [id, parent?.id]));
  const rootOf = (id: string): string => {
    const parent = parents.get(id);
    return parent === undefined ? id : rootOf(parent);
  };
  const root = rootOf(session.id);
  return all
    .filter(({ id }) => id !== session.id && rootOf(id) === root)
    .sort((a, b) => a.createdAt.localeCompare(b.createdAt));
}

export function useRelatives(session: Session): Loaded<Session[]> {
  const { client, list } = useWorkspace();
  const { sessions = [] } = useStore(list);
  // Relatives may be older than the pages in the rail.
  const load = async (): Promise<Session[]> => {
    const pages = await allPages((cursor?: string) => client.list({ limit: 1000, cursor }));
    const all = pages.flatMap((page) => page.sessions);
    return relativesOf(session, all);
  };
  const loaded = useLoad(session.id, load, sessions.length);
  return { ...loaded, value: loaded.value?.map((old) => sessions.find(({ id }) => id === old.id) ?? old) };
}
