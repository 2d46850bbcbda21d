import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Conflict } from "../../api/comparison.js";
import { decodeText } from "../../config/text-file.js";
import { withScratch } from "./durable.js";
import { git } from "./git.js";
import type { Store } from "./store.js";

export type Clash = Omit<Conflict, "path">;

/** Longer than the markers that a file may hold of its own. */
const MARKER_SIZE = 31;
const MOST_PLACES = 10;
const MOST_CHARACTERS = 4000;

/** Takes our, the base's and their content. A clash when the changes overlap or the file is binary. */
export function mergeLines(store: Store, versions: Buffer[]): Promise<Buffer | Clash> {
  return withScratch(store.path, async (scratch) => {
    const paths = versions.map((_, index) => join(scratch, String(index)));
    for (const [index, bytes] of versions.entries()) await writeFile(join(scratch, String(index)), bytes);
    let isClean = true;
    const accept = (): boolean => {
      isClean = false;
      return true;
    };
    const args = ["merge-file", "--stdout", "--quiet", `--marker-size=${MARKER_SIZE}`, ...paths];
    const merged = await git(store.path, args, { accept });
    if (isClean) return merged;
    const places = placesIn(decodeText(merged), decodeText(versions[0] ?? merged));
    return { reason: places.length > 0 ? "lines" : "whole", places };
  });
}

function placesIn(merged: string, ours: string): Conflict["places"] {
  const marked = new RegExp(
    `^<{${MARKER_SIZE}}.*\\r?\\n([^]*?)^={${MARKER_SIZE}}\\r?\\n([^]*?)^>{${MARKER_SIZE}}.*\\r?\\n`,
    "gm",
  );
  const places: Conflict["places"] = [];
  // Changes that merged cleanly shift the lines, so each place is looked up in our file, after the one before.
  let [read, position] = [0, 0];
  for (const { 0: whole, 1: target = "", 2: fork = "", index } of merged.matchAll(marked)) {
    const lead = merged.slice(read, index).split("\n").slice(-2).join("\n");
    const found = ours.indexOf(lead + target.trimEnd(), position);
    if (found >= 0) position = found + lead.length;
    read = index + whole.length;
    const line = ours.slice(0, position).split("\n").length;
    places.push({ line, target: target.slice(0, MOST_CHARACTERS), fork: fork.slice(0, MOST_CHARACTERS) });
    if (places.length === MOST_PLACES) break;
  }
  return places;
}
