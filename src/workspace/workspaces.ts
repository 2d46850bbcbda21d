import { existsSync } from "node:fs";
import { rename } from "node:fs/promises";
import { isAbsolute, join, resolve } from "node:path";
import type { FileView } from "../api/workspace-views.js";
import { PerdureError } from "../base/errors.js";
import type { WorkspaceRef } from "../session/format/checkpoint.js";
import type { WorkspaceServices } from "./awake.js";
import { homesFolder } from "./homes.js";
import { JobLog } from "./job-log.js";
import { type Layout, layoutOf, realOf, rebase } from "./layout.js";
import { confine } from "./resolve.js";
import type { ChosenSandbox } from "./sandbox/choose.js";
import { isFolderName, measure, removeIfOlder, removeTree, sessionFolder } from "./session-folder.js";
import { loadSaved, viewOf } from "./shell/state.js";
import { namesIn, withScratch } from "./snapshots/durable.js";
import { createSnapshots } from "./snapshots/index.js";
import type { Context } from "./snapshots/store.js";
import { viewFiles } from "./view.js";
import type {
  CheckpointResult,
  OpenOptions,
  SessionFiles,
  Workspace,
  WorkspaceFiles,
  Workspaces,
} from "./workspace.js";

const WARM_MS = 10_000;

function movedNote(from: string, to: string): string {
  return (
    `This session's files are in ${to}. Paths under ${from} in the conversation belong to the session that it was ` +
    "forked from: use the new place instead. A virtualenv or build that recorded the old path must be made again."
  );
}

export function createWorkspaces(
  services: Omit<WorkspaceServices, "snapshots"> & Pick<Context, "beforeSnapshot">,
): Workspaces {
  const { settings, blobs, warn } = services;
  const snapshots = createSnapshots(services);
  const managed = join(settings.home, "workspaces");
  const releases = new Map<string, NodeJS.Timeout>();
  let chosen: Promise<ChosenSandbox> | undefined;

  function choice(): Promise<ChosenSandbox> {
    chosen ??= import("./sandbox/choose.js").then(({ chooseSandbox }) => chooseSandbox(settings.sandbox));
    return chosen;
  }

  function pathOf(ref: WorkspaceRef): string {
    if (ref.kind === "directory") return ref.path;
    if (isFolderName(ref.name)) return join(managed, ref.name);
    throw new PerdureError("invalid", `${JSON.stringify(ref.name)} can't name a workspace.`);
  }

  async function mountOf(ref: WorkspaceRef): Promise<string | undefined> {
    if (ref.kind === "directory" || !ref.mountAt || !isAbsolute(ref.mountAt)) return undefined;
    return (await choice()).sandbox.remapsPaths ? resolve(ref.mountAt) : undefined;
  }

  async function visiblePathOf(ref: WorkspaceRef): Promise<string> {
    return (await mountOf(ref)) ?? realOf(pathOf(ref)) ?? pathOf(ref);
  }

  async function layoutFor(ref: WorkspaceRef): Promise<Layout> {
    return layoutOf(settings, pathOf(ref), await mountOf(ref));
  }

  async function isUnfilled({ ref, checkpoint }: Omit<SessionFiles, "session">): Promise<boolean> {
    return ref.kind === "managed" && !(await snapshots.isFilled(pathOf(ref), checkpoint));
  }

  async function open(options: OpenOptions): Promise<Workspace> {
    const { ref, checkpoint } = options;
    if (ref.kind === "managed") await snapshots.fill(pathOf(ref), checkpoint, ref.source);
    // The fill may be that of a process which died before the workspace was ready.
    const filled = ref.kind === "managed" ? await snapshots.unfinishedFill(pathOf(ref)) : undefined;
    const layout = await layoutFor(ref);
    const notes = [...(filled?.notes ?? [])];
    const parent = ref.kind === "managed" && filled?.outcome === "created" ? (ref.mountAt ?? ref.source) : undefined;
    if (parent && layout.visibleRoot === layout.root && parent !== layout.root)
      notes.push(movedNote(parent, layout.root));
    const { AwakeWorkspace } = await import("./awake.js");
    const workspace = new AwakeWorkspace({ settings, blobs, snapshots, warn }, layout, await choice(), options);
    await workspace.wake(notes, blobs.shared && filled?.ignoredMissing === true && !options.noSetup);
    if (filled) await snapshots.finishFill(pathOf(ref));
    return workspace;
  }

  /** A page that shows changes asks again and again, and a scan with nothing remembered reads every file. */
  function releaseSoon(root: string): void {
    clearTimeout(releases.get(root));
    const release = (): void => {
      releases.delete(root);
      void snapshots.release(root);
    };
    releases.set(root, setTimeout(release, WARM_MS).unref());
  }

  async function capture(place: SessionFiles): Promise<CheckpointResult> {
    const { ref, checkpoint } = place;
    if (await isUnfilled(place)) {
      if (checkpoint) return { checkpoint, notes: [] };
      await snapshots.fill(pathOf(ref), null);
    }
    const { root } = await layoutFor(ref);
    const { snapshot, notes } = await snapshots.take(root, checkpoint).finally(() => releaseSoon(root));
    return {
      checkpoint: { ...snapshot, shell: checkpoint?.shell ?? null, services: checkpoint?.services ?? 0 },
      notes,
    };
  }

  async function view(place: SessionFiles, path: string): Promise<FileView> {
    if (!(await isUnfilled(place))) return viewFiles(await layoutFor(place.ref), path);
    const inside = rebase(path, await visiblePathOf(place.ref), ".") ?? rebase(path, pathOf(place.ref), ".");
    return snapshots.view(place.checkpoint, inside ?? path);
  }

  async function files(place: Omit<SessionFiles, "session">): Promise<WorkspaceFiles | undefined> {
    if (await isUnfilled(place)) return undefined;
    const layout = await layoutFor(place.ref);
    return { ...layout, resolve: async (path) => confine(layout, path).path };
  }

  async function remove(session: string): Promise<void> {
    await removeTree(sessionFolder(settings.home, session));
    await removeTree(join(managed, session));
    await snapshots.forget(join(managed, session));
  }

  async function dropCopy(name: string): Promise<number> {
    const directory = pathOf({ kind: "managed", name });
    if (!existsSync(directory)) return 0;
    return withScratch(managed, async (scratch) => {
      // Moved first, so that a crash leaves no half of it to be taken for the whole.
      await rename(directory, join(scratch, name));
      await snapshots.forget(directory);
      // Measuring also unlocks read-only folders.
      return (await measure(scratch, true)).bytes;
    });
  }

  async function collect(keep: Parameters<Workspaces["collect"]>[0]): Promise<{ bytes: number }> {
    let bytes = 0;
    const kept = {
      [join(settings.home, "sandboxes")]: keep.sessions,
      [managed]: keep.sessions,
      [homesFolder(settings.home)]: keep.homes,
    };
    for (const [parent, names] of Object.entries(kept)) {
      for (const name of await namesIn(parent)) {
        if (!isFolderName(name) || names.has(name)) continue;
        const freed = await removeIfOlder(join(parent, name), keep.before);
        if (freed !== undefined && parent === managed) await snapshots.forget(join(parent, name));
        bytes += freed ?? 0;
      }
    }
    return { bytes: bytes + (await snapshots.collect(keep)).bytes };
  }

  return {
    confines: () => choice().then(({ sandbox, problem }) => sandbox.confines && !problem),
    pathOf,
    visiblePathOf,
    open,
    capture,
    view,
    files,
    remove,
    copies: async () => (await namesIn(managed)).filter(isFolderName),
    isBehind: isUnfilled,
    dropCopy,
    collect,
    diff: snapshots.diff,
    apply: snapshots.apply,
    compare: snapshots.compare,
    previewRestore: snapshots.previewRestore,
    previewApply: snapshots.previewApply,
    viewSnapshot: snapshots.view,
    shellOf: async ({ ref, checkpoint }) => viewOf(await loadSaved(blobs, checkpoint?.shell), pathOf(ref)),
    jobLog: async (session, name) =>
      new JobLog(sessionFolder(settings.home, session), name, settings.limits.jobLogBytes).read(),
    blobsOf: async (checkpoint) => [
      ...(checkpoint.shell ? [checkpoint.shell] : []),
      ...(await snapshots.blobsOf(checkpoint)),
    ],
  };
}
