import { realpath } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { codeOf } from "../../base/errors.js";
import type { Settings } from "../../config/settings.js";
import { decodeText, doubtAbout, formatOf, isBinary } from "../../config/text-file.js";
import { ADMIN, type Header } from "../../session/format/state.js";
import { isWithin } from "../../workspace/snapshots/raw-path.js";
import type { Workspace, WorkspaceFiles } from "../../workspace/workspace.js";
import { readBytes } from "../files/disk.js";

const MAX_BYTES = 1e6;

export interface BriefingContext {
  header: Header;
  settings: Settings;
  workspace: Workspace | undefined;
}

/** Enough to find a project's files, also for a session that is asleep or yet to be made. */
export interface FileReader {
  header: Pick<Header, "owner" | "group" | "workspace" | "project">;
  settings: Settings;
  workspace: WorkspaceFiles | undefined;
}

/** A directory that may hold conventions or skills, and how far the links and imports in it may lead. */
export interface SearchRoot {
  directory: string;
  /** The real path. Throws for one that is missing or out of bounds. */
  confine(path: string): Promise<string>;
  /** What the model and warnings call a path. */
  label(path: string): string;
}

/** Whether the files of the person who runs Perdure belong in this session. */
export function isAdminsOwn(header: FileReader["header"]): boolean {
  return header.owner === ADMIN && !header.group;
}

/** The directories from the project's root down to the workspace. */
export function projectRoots({ header, settings, workspace }: FileReader): SearchRoot[] {
  if (!workspace) return [];
  const { root } = workspace;
  const inside: SearchRoot = {
    directory: root,
    confine: (path) =>
      workspace.resolve(relative(root, path) || ".", "read").catch((error) => {
        throw codeOf(error) === "forbidden" ? new Error("it leads outside the workspace") : error;
      }),
    label: (path) => relative(root, path),
  };
  // A fork's files are elsewhere, but it follows the conventions above the directory that it came from.
  const origin = header.workspace.kind === "managed" ? (header.workspace.mountAt ?? header.workspace.source) : root;
  const top = header.project?.root;
  if (header.owner !== ADMIN || !top || !origin || top === origin || !isWithin(top, origin)) return [inside];
  const names = relative(top, dirname(origin)).split(sep).filter(Boolean);
  const confine = confinedTo(top, settings, "the project");
  const above = [top, ...names.map((_, index) => join(top, ...names.slice(0, index + 1)))];
  return [
    ...above.map((directory) => ({ directory, confine, label: (path: string) => relative(origin, path) })),
    inside,
  ];
}

/** Admits what is under `top`, but nothing of the Perdure home unless `top` itself is there. */
export function confinedTo(top: string, settings: Settings, name: string): SearchRoot["confine"] {
  return async (path) => {
    const real = await realpath(path);
    const [bound, home] = await Promise.all([realpath(top), realpath(settings.home).catch(() => settings.home)]);
    if (isWithin(bound, real) && (isWithin(home, bound) || !isWithin(home, real))) return real;
    throw new Error(`it leads outside ${name}`);
  };
}

/** Line ends become LF, so that a file reads the same however it was saved. `onDoubt` hears if it may be misread. */
export async function readText(real: string, onDoubt?: (doubt: string) => void): Promise<string> {
  const bytes = await readBytes(real, MAX_BYTES);
  if (isBinary(bytes)) throw new Error("it is not text");
  const format = formatOf(bytes);
  const doubt = doubtAbout(bytes, format);
  if (doubt) onDoubt?.(doubt);
  return decodeText(bytes, format.encoding).replace(/\r+\n|\r/g, "\n");
}
