import { createHash } from "node:crypto";
import { basename } from "node:path";
import { PerdureError } from "../../base/errors.js";
import type { SeenFile } from "../../session/format/state.js";
import type { Workspace } from "../../workspace/workspace.js";
import type { ToolContext } from "../tool.js";
import { withFile } from "./disk.js";

// The log holds the version of each file that the model has read or written, so that it never overwrites a later one.

/** The largest file that is held in memory whole. */
export const MAX_FILE_BYTES = 20e6;
/** An approval is stored in the session's header, which must stay small. */
export const MAX_DIFFED_BYTES = 1e6;

export function versionOf(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex").slice(0, 16);
}

/** A larger file is known by its size and time, so that reading one page of it does not read it all. */
export function versionAt(real: string): Promise<string> {
  return withFile(real, async (file, { size, mtimeMs }) =>
    size > MAX_FILE_BYTES ? `${size}@${mtimeMs}` : versionOf(await file.readFile()),
  );
}

/** The path is relative, so it holds in a fork too. */
export function seenAs(workspace: Workspace, real: string, version: string): SeenFile {
  return { path: workspace.nameOf(real), version };
}

/** Whether the model has seen this file. Throws if what it saw was another version. */
export function checkSeen({ seen }: Pick<ToolContext, "seen">, { path, version }: SeenFile): boolean {
  const known = seen.find((file) => file.path === path);
  if (!known || known.version === version) return known !== undefined;
  throw new PerdureError(
    "conflict",
    `Nothing was written: ${path} has changed since you read it. Read it again, and keep what changed.`,
  );
}

async function versionsNow(workspace: Workspace, files: readonly SeenFile[]): Promise<(string | undefined)[]> {
  const versions = [];
  for (const { path } of files) {
    const version = workspace.resolve(path, "read").then(versionAt);
    versions.push(await version.catch(() => undefined));
  }
  return versions;
}

/**
 * What a command does to a file that it names is the model's own change. Any other change in that time could be a
 * person's. Call this before the command, and its result afterwards for the new versions.
 */
export async function watchNamedFiles(
  { seen, workspace }: Pick<ToolContext, "seen" | "workspace">,
  args: unknown,
): Promise<() => Promise<SeenFile[]>> {
  const wordsOf = (text: string): string => ` ${text.replace(/(?:\\[nrt]|[^\p{L}\p{N}_.-])+/gu, " ").trim()} `;
  const words = wordsOf(JSON.stringify(args));
  const named = seen.filter(({ path }) => words.includes(wordsOf(basename(path))));
  const opened = named.length > 0 ? await workspace().catch(() => undefined) : undefined;
  if (!opened) return async () => [];
  const before = await versionsNow(opened, named);
  const current = named.filter(({ version }, at) => version === before[at]);
  return async () => {
    const after = await versionsNow(opened, current);
    return current.flatMap(({ path, version: old }, at) => {
      const version = after[at];
      return version === undefined || version === old ? [] : [{ path, version }];
    });
  };
}
