import { isUtf8 } from "node:buffer";
import { closeSync, fstatSync, lstatSync, readdirSync, readSync } from "node:fs";
import { join, relative } from "node:path";
import type { DirectoryEntry, FileView } from "../api/workspace-views.js";
import { PerdureError } from "../base/errors.js";
import { decodeText, isBinary } from "../config/text-file.js";
import type { Layout } from "./layout.js";
import { confine } from "./resolve.js";
import { ifReachable, openReal } from "./snapshots/confined.js";
import { toRaw, toText } from "./snapshots/raw-path.js";

const TEXT_BYTES = 1 << 20;

function listing(layout: Layout, folder: string, anchor: string): DirectoryEntry[] {
  const names = readdirSync(anchor).filter((name) => name !== ".git" && !layout.hidden.includes(join(folder, name)));
  return names.sort().flatMap((name): DirectoryEntry[] => {
    const stats = ifReachable(() => lstatSync(join(anchor, name)));
    if (stats?.isDirectory()) return [{ name, kind: "directory", bytes: 0 }];
    return stats ? [{ name, kind: stats.isSymbolicLink() ? "symlink" : "file", bytes: stats.size }] : [];
  });
}

/** A cut in the middle of a character must not make UTF-8 look like another encoding. */
function textOf(bytes: Buffer, size: number): string {
  const isCutUtf8 =
    size > bytes.length && !bytes.includes(0) && [1, 2, 3].some((cut) => isUtf8(bytes.subarray(0, -cut)));
  return decodeText(bytes, isCutUtf8 ? "utf-8" : undefined);
}

export function viewFiles(layout: Layout, given: string): FileView {
  const real = confine(layout, given).path;
  const path = relative(layout.root, real);
  const opened = ifReachable(() => openReal(toRaw(real)));
  if (!opened) throw new PerdureError("not_found", `The workspace has no readable file or folder ${given}.`);
  try {
    const stats = fstatSync(opened.fd);
    if (stats.isDirectory()) return { kind: "directory", path, entries: listing(layout, real, toText(opened.anchor)) };
    const buffer = Buffer.alloc(stats.isFile() ? Math.min(stats.size, TEXT_BYTES) : 0);
    const bytes = buffer.subarray(0, buffer.length > 0 ? readSync(opened.fd, buffer) : 0);
    const text = stats.isFile() && !isBinary(bytes) ? textOf(bytes, stats.size) : null;
    return { kind: "file", path, bytes: stats.size, text, truncated: stats.size > TEXT_BYTES };
  } finally {
    closeSync(opened.fd);
  }
}
