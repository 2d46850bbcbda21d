import { stat } from "node:fs/promises";
import { basename, relative } from "node:path";
import { decodeText, isBinary } from "../../config/text-file.js";
import type { Workspace } from "../../workspace/workspace.js";
import { count, linesThatFit, pageSize, sizeOf } from "../text.js";
import type { ToolContext } from "../tool.js";
import { attempt, withFile } from "./disk.js";
import { readingsOf } from "./glob-readings.js";
import { locate } from "./locate.js";
import { Matcher } from "./matcher.js";
import { type Listing, listFiles } from "./walk.js";

const MAX_HITS = 500;
const MAX_FILE_BYTES = 10e6;
const FILES_AT_ONCE = 16;
const MAX_SEARCH_MS = 60_000;

interface Scope {
  path?: string | undefined;
  glob?: string | undefined;
}

interface Found {
  lines: string[];
  notes: string[];
}

export function findFiles(scope: Scope, context: ToolContext): Promise<string> {
  return search(scope, context, async (files, workspace) => ({
    lines: files.map((file) => workspace.nameOf(file)),
    notes: [],
  }));
}

export function findLines(pattern: RegExp, around: number, scope: Scope, context: ToolContext): Promise<string> {
  return search(scope, context, async (files, workspace, matcher) => {
    const deadline = Date.now() + MAX_SEARCH_MS;
    const lines: string[] = [];
    let large = 0;
    let at = 0;
    for (; at < files.length && lines.length <= MAX_HITS && Date.now() < deadline; at += FILES_AT_ONCE) {
      const read = await Promise.all(files.slice(at, at + FILES_AT_ONCE).map(searchable));
      large += read.filter((file) => file === "large").length;
      const batch = read.filter((file) => typeof file === "object");
      const texts = batch.map(({ text }) => text);
      const hits = await matcher.match(pattern, texts, MAX_HITS + 1 - lines.length, around);
      for (const [position, { index, line, excerpt, isContext }] of hits.entries()) {
        const last = hits[position - 1];
        if (around > 0 && lines.length > 0 && (last?.index !== index || last.line !== line - 1)) lines.push("--");
        lines.push([workspace.nameOf(batch[index]?.path ?? ""), line, excerpt].join(isContext ? "-" : ":"));
      }
    }
    const notes = large > 0 ? [`Skipped ${count(large, "file")} over ${sizeOf(MAX_FILE_BYTES)}.`] : [];
    if (at < files.length && lines.length <= MAX_HITS) notes.push(`Out of time after ${at} of ${files.length} files.`);
    return { lines, notes };
  });
}

async function search(
  scope: Scope,
  context: ToolContext,
  look: (files: string[], workspace: Workspace, matcher: Matcher) => Promise<Found>,
): Promise<string> {
  const workspace = await context.workspace();
  const matcher = new Matcher(context.signal);
  try {
    const { files: found, complete } = await filesIn(scope, workspace, matcher, context);
    const files = found.filter((file) => !context.project?.hides(file));
    const { lines, notes } = await look(files, workspace, matcher);
    const shown = linesThatFit(lines.slice(0, MAX_HITS), pageSize(context.room));
    if (lines.length === 0)
      notes.unshift("No matches. Ignored files are searched only when path names their directory.");
    if (shown.length < lines.length) notes.push(`Only the first ${shown.length} are shown. Narrow the search.`);
    if (files.length < found.length)
      notes.push(`Skipped ${count(found.length - files.length, "file")} that the project's settings deny.`);
    if (!complete) notes.push("There are too many files to look at all of them. Give a narrower path.");
    return [...shown, ...notes.map((note) => `[${note}]`)].join("\n");
  } finally {
    await matcher.close();
  }
}

async function filesIn(scope: Scope, workspace: Workspace, matcher: Matcher, context: ToolContext): Promise<Listing> {
  const { path = "." } = scope;
  const start = await locate(context, "search", path);
  const isDirectory = (await attempt(`search ${path}`, () => stat(start))).isDirectory();
  const listing = isDirectory ? await listFiles(workspace, start, context.signal) : { files: [start], complete: true };
  if (!scope.glob) return listing;

  const inside = `${workspace.visibleRoot}/`;
  const absolute = scope.glob.startsWith(inside);
  const glob = absolute ? scope.glob.slice(inside.length) : scope.glob;
  // As in an ignore file, a pattern without a slash matches at any depth.
  const byName = !scope.glob.includes("/");
  const names = listing.files.map((file) =>
    byName ? basename(file) : relative(absolute ? workspace.root : start, file),
  );
  for (const reading of readingsOf(glob, names)) {
    const matched = new Set((await matcher.match(reading, names, Number.POSITIVE_INFINITY)).map(({ index }) => index));
    if (matched.size > 0) return { ...listing, files: listing.files.filter((_, index) => matched.has(index)) };
  }
  return { ...listing, files: [] };
}

/** Undefined for what has no text to search: binary and empty files, symlinks, and files that can't be read. */
function searchable(path: string): Promise<{ path: string; text: string } | "large" | undefined> {
  return withFile(path, async (file, { size }) => {
    if (size > MAX_FILE_BYTES) return "large" as const;
    const bytes = await file.readFile();
    return size === 0 || isBinary(bytes) ? undefined : { path, text: decodeText(bytes) };
  }).catch(() => undefined);
}
