import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Area, hostPathIn } from "../layout.js";
import { entriesOf } from "../protection/rules.js";
import { atPath, ifReachable, readReal } from "../snapshots/confined.js";
import { toRaw } from "../snapshots/raw-path.js";

/** Takes the work trees that exist only in a sandbox's own folders off the repository's list. Their files stay. */
export function forgetPrivateWorkTrees(commonDir: string, areas: readonly Area[]): void {
  for (const { name } of entriesOf(join(commonDir, "worktrees"))) {
    const entry = join(commonDir, "worktrees", name);
    const pointer =
      readReal(toRaw(join(entry, "gitdir")), 8192)
        ?.toString()
        .trim() ?? "";
    const place = pointer.includes("\0") ? undefined : hostPathIn(areas, pointer);
    if (!place || (place.path !== pointer && existsSync(pointer)) || !existsSync(place.path)) continue;
    ifReachable(() => atPath(toRaw(entry), (path) => rmSync(path, { recursive: true, force: true })));
  }
}
