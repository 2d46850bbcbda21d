import { existsSync } from "node:fs";
import { hasCode } from "../../base/errors.js";
import type { Settings } from "../../config/settings.js";
import { blobsOf, checkpointsOf } from "../../session/format/event-table.js";
import type { Entry } from "../../session/format/events.js";
import type { Blobs } from "../../store/blobs.js";
import { git, lines } from "../../workspace/snapshots/git.js";
import { Store as SnapshotStore } from "../../workspace/snapshots/store.js";

/** What logs refer to outside the database, each with one session that needs it. */
export class References {
  readonly #blobs = new Map<string, string>();
  readonly #trees = new Map<string, Map<string, string>>();

  note(entry: Entry, session: string): void {
    for (const blob of blobsOf(entry)) this.#blobs.set(blob, session);
    for (const { store, files, shell, packs } of checkpointsOf(entry)) {
      for (const blob of [shell, packs]) if (blob) this.#blobs.set(blob, session);
      // An uploaded snapshot need not be on this machine.
      if (files && !packs) this.#trees.set(store, (this.#trees.get(store) ?? new Map()).set(files, session));
    }
  }

  /** Reading a blob checks it against its name. */
  async missingBlobs(blobs: Blobs): Promise<string[]> {
    const problems: string[] = [];
    for (const [id, session] of this.#blobs) {
      await blobs.get(id).catch((error: unknown) => {
        if (!hasCode(error, "not_found", "damaged")) throw error;
        problems.push(`The blob ${id} of ${session} is ${error.code === "damaged" ? "damaged" : "missing"}.`);
      });
    }
    return problems;
  }

  async missingSnapshots(settings: Settings, blobs: Blobs): Promise<string[]> {
    const problems: string[] = [];
    for (const [name, trees] of this.#trees) {
      const { path } = new SnapshotStore({ settings, blobs }, name);
      const walk = (): Promise<boolean> =>
        git(path, ["rev-list", "--objects", "--quiet", "--stdin"], { input: lines(trees.keys()) }).then(
          () => true,
          () => false,
        );
      if (existsSync(path) && (await walk())) continue;
      problems.push(
        `Snapshots of ${[...new Set(trees.values())].slice(0, 3).join(", ")} are missing or damaged in ${path}.`,
      );
    }
    return problems;
  }
}
