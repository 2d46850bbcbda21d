import { BASE_PATH } from "./mount.js";

/** What is on screen. A null `session` is a new one, a null `file` a closed pane, and an empty one the root. */
export interface Panes {
  readonly session: string | null;
  readonly file: string | null;
}

export function panesIn(search: string): Panes {
  const query = new URLSearchParams(search);
  return Object.freeze({ session: query.get("session") || null, file: query.get("file") });
}

/** The only place that encodes them. `new` tells an empty page that was asked for from a bare `/workspace`. */
export function addressOf({ session, file }: Panes): string {
  const query = new URLSearchParams({ ...(session !== null && { session }), ...(file !== null && { file }) });
  return `${BASE_PATH}/workspace?${[session === null ? "new" : "", query.toString()].filter(Boolean).join("&")}`;
}

/** A project's page takes the place of both panes. */
export function projectIn(search: string): string | null {
  return new URLSearchParams(search).get("project");
}

export function addressOfProject(project: string): string {
  return `${BASE_PATH}/workspace?${new URLSearchParams({ project })}`;
}

export function namesNothing(search: string): boolean {
  return panesIn(search).session === null && projectIn(search) === null && !new URLSearchParams(search).has("new");
}
