import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Settings } from "../../config/settings.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import { checkpointsOf, typesWith } from "../../session/format/event-table.js";
import type { Entry } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import type { Blobs } from "../../store/blobs.js";
import type { Store } from "../../store/store.js";
import { createSnapshots } from "../../workspace/snapshots/index.js";
import { upload } from "../../workspace/snapshots/uploads.js";

const AT_ONCE = 8;

/** Copies every blob, and reads each back, which checks it against its name. Returns how many there are. */
export async function copyBlobs(from: Blobs, to: Blobs): Promise<number> {
  const ids: string[] = [];
  for await (const { id } of from.list()) ids.push(id);
  const left = ids.values();
  const work = async (): Promise<void> => {
    for (const id of left) await to.get(await to.put(await from.get(id)));
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return ids.length;
}

function keyOf({ store, files, git }: Checkpoint): string {
  return JSON.stringify([store, files, git?.head, git?.branch]);
}

/** Uploads a home's snapshots so that any node can rebuild them, and rewrites entries to point at the uploads. */
export class MovedFiles {
  readonly #context: { settings: Settings; blobs: Blobs };
  readonly #node: string;
  readonly #packs = new Map<string, string>();

  constructor(settings: Settings, blobs: Blobs, node: string) {
    this.#context = { settings, blobs };
    this.#node = node;
  }

  /** Past checkpoints are uploaded too, so that a rewind or a fork from before the move works on every node. */
  async uploadAll(source: Store): Promise<{ snapshots: number }> {
    const { blobs } = this.#context;
    const snapshots = createSnapshots(this.#context);
    const last = new Map<string, Checkpoint>();
    const verified = new Set<string>();
    for await (const entries of source.scan(typesWith("checkpoint"))) {
      for (const checkpoint of entries.flatMap(checkpointsOf)) {
        if (this.#packs.has(keyOf(checkpoint))) continue;
        const packs =
          checkpoint.packs ?? (await upload(this.#context, checkpoint, last.get(checkpoint.store) ?? null, []));
        this.#packs.set(keyOf(checkpoint), packs);
        last.set(checkpoint.store, { ...checkpoint, packs });
        for (const id of await snapshots.blobsOf({ ...checkpoint, packs })) {
          if (!verified.has(id)) await blobs.get(id);
          verified.add(id);
        }
      }
    }
    return { snapshots: this.#packs.size };
  }

  /** The checkpoint of a managed directory as it is now, if it has changed since the session's last. */
  async changesIn({ id, workspace, checkpoint }: Header): Promise<Checkpoint | undefined> {
    if (workspace.kind !== "managed" || workspace.name !== id) return undefined;
    const directory = join(this.#context.settings.home, "workspaces", id);
    if (!existsSync(directory)) return undefined;
    const previous = this.#checkpoint(checkpoint);
    const snapshots = createSnapshots(this.#context);
    const { snapshot } = await snapshots.take(directory, previous);
    if (snapshot.packs === previous?.packs) return undefined;
    return { ...snapshot, shell: previous?.shell ?? null, services: previous?.services ?? 0 };
  }

  /** Adds the upload to each checkpoint, and this node's name to each directory of a person's own. */
  readonly adapt = <T extends Entry | Header>(value: T): T => {
    const given: Entry | Header = value;
    const adapted = { ...value };
    if ("checkpoint" in given && given.checkpoint)
      Object.assign(adapted, { checkpoint: this.#checkpoint(given.checkpoint) });
    if ("origin" in given && given.origin) Object.assign(adapted, { origin: this.#checkpoint(given.origin) });
    if ("workspace" in given && given.workspace?.kind === "directory")
      Object.assign(adapted, { workspace: { ...given.workspace, node: this.#node } });
    if ("state" in given && given.state)
      Object.assign(adapted, { state: { ...given.state, header: this.adapt(given.state.header) } });
    return adapted;
  };

  #checkpoint(checkpoint: Checkpoint | null): Checkpoint | null {
    const packs = checkpoint && this.#packs.get(keyOf(checkpoint));
    return checkpoint && packs ? { ...checkpoint, packs } : checkpoint;
  }
}
