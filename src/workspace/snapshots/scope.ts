import { realPath, statOf } from "./confined.js";
import { type HandedKeys, handedKeys } from "./handed-keys.js";
import type { Scope } from "./listing.js";
import { type ManagedRecord, readRecord } from "./managed-record.js";
import { isWithin, type RawPath, toRaw } from "./raw-path.js";
import { outerRulesOf, repositoryOf } from "./repository.js";
import type { Context } from "./store.js";
import { withFolders } from "./tracked-files.js";

/** A directory that exists, with all that decides what its snapshots cover. */
export interface SnapshotScope extends Scope {
  root: RawPath;
  record: ManagedRecord | undefined;
  keys: HandedKeys | undefined;
}

export async function scopeOf(context: Context, directory: string | undefined): Promise<SnapshotScope | undefined> {
  const root = directory === undefined ? undefined : realPath(directory);
  if (directory === undefined || root === undefined || !statOf(root)?.isDirectory()) return undefined;
  const home = realPath(context.settings.home) ?? toRaw(context.settings.home);
  const record = isWithin(home, root) ? await readRecord(context, directory) : undefined;
  const repository = repositoryOf(root, home);
  const own = outerRulesOf(root, repository);
  const inherited = record?.outer.filter((rule) => !own.some(({ text }) => text === rule.text)) ?? [];
  return {
    root,
    home,
    record,
    keys: handedKeys(context.settings.home),
    repository,
    outer: [...inherited, ...own],
    tracked: withFolders(record?.tracked ?? []),
    maxFiles: context.settings.limits.snapshotFiles,
  };
}
