import { resolve } from "node:path";
import { codeOf, PerdureError } from "../../base/errors.js";
import { apply } from "./apply.js";
import { exportPack, importPack } from "./bundle.js";
import { collect } from "./collect.js";
import { compare, previewApply, previewRestore } from "./compare.js";
import { diff } from "./diff.js";
import { fill, finishFill, isFilled } from "./fill.js";
import { readRecord, removeRecord } from "./managed-record.js";
import { Packer } from "./packer.js";
import { restore } from "./restore.js";
import type { Snapshots } from "./snapshots.js";
import type { Context } from "./store.js";
import { Scanners, take } from "./take.js";
import { blobsOf } from "./uploads.js";
import { view } from "./view.js";

export function createSnapshots(given: Context): Snapshots {
  const scanners = new Scanners();
  const packer = new Packer(given.warn);
  const context = { ...given, scanners, packer };
  return {
    take: (directory, previous, options) => take(context, directory, previous, options).catch(explain),
    restore: (directory, target, begunFrom) => restore(context, directory, target, begunFrom).catch(explain),
    fill: (directory, target, source) => fill(context, directory, target, source).catch(explain),
    finishFill: (directory) => finishFill(context, directory).catch(explain),
    unfinishedFill: async (directory) => (await readRecord(context, directory))?.unfinished,
    isFilled: (directory, latest) => isFilled(context, directory, latest),
    diff: (from, to) => diff(context, from, to),
    apply: (base, changed, directory, earlier) => apply(context, base, changed, directory, earlier).catch(explain),
    compare: (from, to, detail) => compare(context, from, to, detail).catch(explain),
    previewRestore: (current, target, detail) => previewRestore(context, current, target, detail).catch(explain),
    previewApply: (base, fork, into, detail) => previewApply(context, base, fork, into, detail).catch(explain),
    view: (snapshot, path) => view(context, snapshot, path),
    blobsOf: (snapshot) => blobsOf(context, snapshot),
    release: (directory) => {
      scanners.release(directory);
      return packer.finish(resolve(directory));
    },
    forget: (directory) => {
      scanners.release(directory);
      return removeRecord(context, directory);
    },
    collect: (keep) => collect(context, keep).catch(explain),
    exportPack: (snapshots, source, file) => exportPack(context, snapshots, source, file).catch(explain),
    importPack: (file, snapshots) => importPack(context, file, snapshots).catch(explain),
  };
}

function explain(error: unknown): never {
  if (codeOf(error) !== "ENOSPC" && codeOf(error) !== "EDQUOT") throw error;
  const message = "The disk is full, so files could not be saved. Free some space, or run `perdure gc`, and try again.";
  throw new PerdureError("disk_full", message, { cause: error });
}
