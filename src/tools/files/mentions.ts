import { stat } from "node:fs/promises";
import { relative } from "node:path";
import { mentionsIn } from "../../api/typed-text.js";
import type { Expansion } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import type { Limits } from "../../config/settings.js";
import type { WorkspaceFiles } from "../../workspace/workspace.js";
import { readBytes, reasonOf } from "./disk.js";
import { mediaTypeOf } from "./media-type.js";

/** A pasted log can hold any number of words with an @. */
const MOST_LOOKED_UP = 200;
const MOST_FILES = 50;

async function firstFile(workspace: WorkspaceFiles, paths: readonly string[]): Promise<string | undefined> {
  for (const path of paths) {
    const real = await workspace.resolve(path, "read").catch(() => undefined);
    if (real && (await stat(real).catch(() => undefined))?.isFile()) return real;
  }
  return undefined;
}

/** The workspace's files that a text names with @. Any other word with an @ is only a word. */
export async function mentionedFiles(
  workspace: WorkspaceFiles,
  text: string,
  limits: Limits,
): Promise<Expansion["attachments"]> {
  const files = new Map<string, Expansion["attachments"][number]>();
  let size = 0;
  for (const paths of mentionsIn(text).slice(0, MOST_LOOKED_UP)) {
    const real = await firstFile(workspace, paths);
    if (!real || files.has(real)) continue;
    const name = relative(workspace.root, real).slice(-255);
    const bytes = await readBytes(real, limits.attachmentBytes).catch((error: unknown) => {
      throw new PerdureError("invalid", `Can't attach ${name}: ${reasonOf(error)}. Name it without the @.`);
    });
    const data = bytes.toString("base64");
    size += data.length;
    if (size > limits.requestBytes || files.size === MOST_FILES) {
      const most = `${MOST_FILES} files and ${limits.requestBytes} bytes (limits.requestBytes)`;
      throw new PerdureError("limit", `Can't attach ${name} too: a message takes ${most}. Name it without the @.`);
    }
    files.set(real, { name, mediaType: mediaTypeOf(name, bytes), data });
  }
  return [...files.values()];
}
