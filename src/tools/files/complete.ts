import { basename, dirname, relative } from "node:path";
import type { WorkspaceFiles } from "../../workspace/workspace.js";
import { listFiles } from "./walk.js";

/** Someone is typing, so a very large tree is searched only as far as this allows. */
const MOST_ENTRIES = 50_000;
/** One listing serves the keys that are typed in a row. */
const FRESH_MS = 3000;
const listings = new Map<string, Promise<string[]>>();

async function walk(workspace: WorkspaceFiles): Promise<string[]> {
  const { files } = await listFiles(workspace, workspace.root, new AbortController().signal, MOST_ENTRIES);
  const paths = new Set<string>();
  for (const file of files) {
    const path = relative(workspace.root, file);
    for (let folder = dirname(path); folder !== "." && !paths.has(`${folder}/`); folder = dirname(folder))
      paths.add(`${folder}/`);
    paths.add(path);
  }
  return [...paths];
}

function hasInOrder(text: string, letters: string): boolean {
  let at = 0;
  for (const letter of letters) {
    at = text.indexOf(letter, at) + 1;
    if (at === 0) return false;
  }
  return true;
}

/** Lower is better, and -1 is no match. */
function rankOf(path: string, query: string): number {
  const name = basename(path);
  if (path === query && path.endsWith("/")) return -1;
  if (path.startsWith(query)) return path.slice(query.length, -1).includes("/") ? 2 : 0;
  if (name.startsWith(query)) return 1;
  if (path.includes(query)) return 3;
  return hasInOrder(path, query) ? 4 : -1;
}

/** The files and folders that the ignore rules leave, and that match, best first. */
export async function completePath(workspace: WorkspaceFiles, query: string, limit: number): Promise<string[]> {
  const { root } = workspace;
  let listing = listings.get(root);
  if (!listing) {
    listing = walk(workspace).finally(() => setTimeout(() => listings.delete(root), FRESH_MS).unref());
    listings.set(root, listing);
  }
  const wanted = query.replace(/^\.\//, "").toLowerCase();
  return (await listing)
    .map((path) => ({ path, rank: rankOf(path.toLowerCase(), wanted), hidden: Number(/(^|\/)\./.test(path)) }))
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) => a.rank - b.rank || a.hidden - b.hidden || a.path.length - b.path.length)
    .slice(0, limit)
    .map(({ path }) => path);
}
