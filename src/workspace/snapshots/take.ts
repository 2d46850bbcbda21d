import { dirname, resolve } from "node:path";
import { sweep } from "./durable.js";
import { keepHistory } from "./history.js";
import { writeRecord } from "./managed-record.js";
import type { Packer } from "./packer.js";
import { noteOn } from "./raw-path.js";
import { headOf } from "./repository.js";
import { MAX_NEW_BYTES, type Scan, Scanner } from "./scanner.js";
import { type SnapshotScope, scopeOf } from "./scope.js";
import type { Snapshot, TakeOptions } from "./snapshots.js";
import { type Context, keyOf, Store } from "./store.js";
import { upload } from "./uploads.js";

const WARM_DIRECTORIES = 64;

/** The scanners of the directories in use, least recently used first. */
export class Scanners {
  private readonly warm = new Map<string, Scanner>();

  scan({ settings }: Context, directory: string, scope: SnapshotScope, store: Store): Promise<Scan> {
    const key = resolve(directory);
    return store.writing(async (epoch) => {
      // A scanner is out of the map while it works, so a scan that overlaps gets another and a failed one is dropped.
      let scanner = this.warm.get(key);
      this.warm.delete(key);
      if (scanner?.epoch !== epoch || scanner.root !== scope.root || scanner.keys?.id !== scope.keys?.id) {
        await Promise.all([sweep(store.path), sweep(dirname(store.path))]);
        scanner = new Scanner(store, epoch, scope.root, scope.keys);
      }
      const scan = await scanner.scan(scope, settings.limits.snapshotFileBytes);
      if (scan.outcome === "stored") {
        store.pin(scan.tree, [...scan.tooLarge, ...scan.unreadable, ...scan.withKey]);
        this.warm.set(key, scanner);
      }
      for (const oldest of [...this.warm.keys()].slice(0, -WARM_DIRECTORIES)) this.warm.delete(oldest);
      return scan;
    });
  }

  release(directory: string): void {
    this.warm.delete(resolve(directory));
  }
}

/** What an operation that reads a directory needs. */
export interface ScanContext extends Context {
  scanners: Scanners;
  packer: Packer;
}

function notesOn({ settings: { limits } }: Context, scan: Scan): string[] {
  const none = "No snapshot was taken, so these files can't be rewound or forked";
  const advice = "Add what is generated to .gitignore, or work in a smaller directory.";
  switch (scan.outcome) {
    case "too_many_files":
      return [`${none}: there are more than ${limits.snapshotFiles} (limits.snapshotFiles). ${advice}`];
    case "too_many_bytes":
      return [`${none}: more than ${MAX_NEW_BYTES / 2 ** 30} GB of them are new. ${advice}`];
    case "unreadable":
      return [`${none}: the directory is gone or can't be read.`];
    case "stored": {
      const size = `over ${limits.snapshotFileBytes} bytes (limits.snapshotFileBytes)`;
      return [
        ...noteOn(scan.tooLarge, `Snapshots leave out files ${size}`),
        ...noteOn(scan.unreadable, "Snapshots leave out what can't be read"),
        ...noteOn(scan.withKey, "Snapshots leave out files with a hosted agent's key"),
      ];
    }
  }
}

export async function take(
  context: ScanContext,
  directory: string,
  previous: Snapshot | null,
  options?: TakeOptions,
): Promise<{ snapshot: Snapshot; notes: string[] }> {
  await context.beforeSnapshot?.();
  const store = new Store(context, previous?.store ?? keyOf(resolve(directory)));
  const scope = await scopeOf(context, directory);
  const scan: Scan = scope ? await context.scanners.scan(context, directory, scope, store) : { outcome: "unreadable" };
  const snapshot: Snapshot = {
    store: store.name,
    files: scan.outcome === "stored" ? scan.tree : null,
    git: scope?.repository ? headOf(scope.repository) : null,
  };
  context.packer.startIfDue(store, resolve(directory));
  const notes = notesOn(context, scan);
  // A managed directory goes with its session, so its forks need the history from somewhere else.
  const isNewHead = snapshot.git?.head !== previous?.git?.head || (context.blobs.shared && !previous?.packs);
  if (scope && isNewHead && (scope.record || context.blobs.shared)) {
    notes.push(...(await keepHistory(store, snapshot, scope)));
  }
  if (!context.blobs.shared) return { snapshot, notes };

  const packs = await upload(context, snapshot, previous, scope?.outer ?? [], options);
  const passed = previous?.packs ?? null;
  if (scope?.record && (scope.record.reached !== packs || scope.record.passed !== passed)) {
    await writeRecord(context, { ...scope.record, reached: packs, passed });
  }
  return { snapshot: { ...snapshot, packs }, notes };
}
