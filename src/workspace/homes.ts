import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { extname, isAbsolute, join, normalize } from "node:path";
import { PerdureError } from "../base/errors.js";
import type { Header } from "../session/format/state.js";
import { sessionFolder } from "./session-folder.js";
import type { OpenOptions } from "./workspace.js";

/** What commands have as `$HOME`. */
export interface Home {
  /** Holds `home`, which is the home itself, and what Perdure notes about it. */
  folder: string;
  /** Other sessions have it too. */
  shared: boolean;
  /** Folders in it, by relative path, of which the session has its own. */
  privatePaths: readonly string[];
}

/** Names the home that a session shares. A group's has none, since its other members would read it. */
export function homeKeyOf({ owner, project, group }: Pick<Header, "owner" | "project" | "group">): string | undefined {
  const identity = JSON.stringify([owner, project?.id ?? null]);
  return group ? undefined : createHash("sha256").update(identity).digest("hex").slice(0, 32);
}

/** A home in which these paths are the session's own. Only folders can be, so with a file among them all of it is. */
export function homeWith(
  header: Header,
  privatePaths: readonly string[],
): Pick<OpenOptions, "homeKey" | "privatePaths"> {
  return privatePaths.some((path) => extname(path) !== "") ? {} : { homeKey: homeKeyOf(header), privatePaths };
}

export function homesFolder(perdureHome: string): string {
  return join(perdureHome, "homes");
}

function relativeToHome(given: string): string {
  const path = normalize(given.replace(/^~\//, "")).replace(/\/$/, "");
  if (!isAbsolute(path) && !/^(\.\.?|~)(\/|$)|\0/.test(path) && path !== "") return path;
  throw new PerdureError("invalid", `${JSON.stringify(given)} is not a folder under $HOME.`);
}

/** A session that already has a home of its own, as all had in the first release, keeps it. */
export function homeFor(perdureHome: string, { session, homeKey, privatePaths = [] }: OpenOptions): Home {
  const own = sessionFolder(perdureHome, session);
  const paths = privatePaths.map(relativeToHome);
  if (homeKey === undefined || existsSync(join(own, "home"))) return { folder: own, shared: false, privatePaths: [] };
  return { folder: join(homesFolder(perdureHome), homeKey), shared: true, privatePaths: paths };
}
