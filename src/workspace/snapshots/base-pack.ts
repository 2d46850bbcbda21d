// The first pack of a store's history holds one commit, all that leads to it, and nothing else. So a fork at that
// commit or a later one can have a copy of the file, and git need only pack what came since.
import { constants } from "node:fs";
import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { syncPath } from "../../base/files.js";
import { isGone } from "./confined.js";
import { readJson, removeAll, writeDurably } from "./durable.js";
import { git } from "./git.js";
import { GIT_ID } from "./repository.js";

/** `names` are its files, with the index last. */
const BasePack = z.object({
  tip: z.string().regex(GIT_ID),
  names: z.array(z.string().regex(/^pack-\w+\.\w+$/)).min(2),
});
type BasePack = z.infer<typeof BasePack>;

const NOTE = "base-pack";

export function noteBasePack(history: string, pack: BasePack): Promise<void> {
  return writeDurably(join(history, NOTE), JSON.stringify(pack));
}

async function leadsTo(history: string, tip: string, head: string): Promise<boolean> {
  if (tip === head) return true;
  const common = await git(history, ["merge-base", tip, head], { accept: () => true });
  return common.toString().trim() === tip;
}

/** Undefined when there is no such pack for `head`, or `gc` has replaced it. */
export async function copyBasePack(history: string, into: string, head: string): Promise<BasePack | undefined> {
  const base = await readJson(join(history, NOTE), BasePack);
  if (!base || !(await leadsTo(history, base.tip, head))) return undefined;
  const pathIn = (gitDir: string, name: string): string => join(gitDir, "objects", "pack", name);
  try {
    for (const name of base.names) {
      // Not a link, through which the fork's commands could write to the store.
      await copyFile(pathIn(history, name), pathIn(into, name), constants.COPYFILE_FICLONE);
      await syncPath(pathIn(into, name));
    }
    return base;
  } catch (error) {
    if (!isGone(error)) throw error;
    for (const name of base.names.toReversed()) await removeAll(pathIn(into, name));
    return undefined;
  }
}
