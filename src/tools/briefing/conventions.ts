import { lstat, readdir, realpath, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { head } from "../../base/text.js";
import { isMissing, reasonOf } from "../files/disk.js";
import { type BriefingContext, isAdminsOwn, projectRoots, readText, type SearchRoot } from "./search-roots.js";

const MAX_HOPS = 5;
const MAX_FILES = 100;
const NAMES = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];

export interface Convention {
  label: string;
  text: string;
}

interface Collection {
  files: Convention[];
  seen: Set<string>;
  warnings: string[];
  userHome: string;
}

/** From general to specific, with each import after the file that names it. `folders` lie below the workspace. */
export async function findConventions(
  reader: BriefingContext,
  folders: readonly string[],
  warnings: string[],
): Promise<Convention[]> {
  const { header, settings, workspace } = reader;
  const collection: Collection = { files: [], seen: new Set(), warnings, userHome: settings.env.HOME ?? "~" };
  if (workspace && isAdminsOwn(header)) {
    // No tool can write here, so the file may link to and import whatever its author likes.
    const own: SearchRoot = { directory: settings.home, confine: (path) => realpath(path), label: (path) => path };
    await collect(join(settings.home, "AGENTS.md"), own, collection);
  }
  const roots = projectRoots(reader);
  const nested = roots
    .slice(-1)
    .flatMap((root) => folders.map((name) => ({ ...root, directory: join(root.directory, name) })));
  for (const searchRoot of [...roots, ...nested]) {
    for (const path of await filesOf(searchRoot)) await collect(path, searchRoot, collection);
  }
  return collection.files;
}

/** Fits the convention files in the room, cutting the most general first. */
export function renderConventions(files: readonly Convention[], room: number, warnings: string[]): string {
  const frame = ({ label }: Convention, text: string): string =>
    `<file path=${JSON.stringify(label)}>\n${text}\n</file>`;
  const whole = files.map((file) => frame(file, file.text)).join("\n");
  if (whole.length <= room) return whole;
  const parts: string[] = [];
  let left = room;
  for (const file of files.toReversed()) {
    let part = frame(file, file.text);
    if (part.length > left) {
      warnings.push(`${file.label} does not fit the model's context whole. Shorten it, or use a larger model.`);
      const note = "[Cut to fit. Read the file for the rest.]";
      const start = head(file.text, left - frame(file, note).length - 1);
      part = frame(file, `${start.includes("\n") ? start.slice(0, start.lastIndexOf("\n")) : start}\n${note}`);
    }
    if (part.length > left) continue;
    parts.unshift(part);
    left -= part.length + 1;
  }
  return parts.join("\n");
}

async function filesOf(searchRoot: SearchRoot): Promise<string[]> {
  const present = new Set(await readdir(searchRoot.directory).catch((): string[] => []));
  const agents = present.has("AGENTS.override.md") ? "AGENTS.override.md" : "AGENTS.md";
  const named = [agents, ...NAMES].filter((name) => present.has(name.split("/")[0] ?? ""));
  const rules = present.has(".claude")
    ? await rulesIn(join(searchRoot.directory, ".claude/rules"), searchRoot, MAX_HOPS)
    : [];
  return [...named.map((name) => join(searchRoot.directory, name)), ...rules];
}

async function rulesIn(directory: string, searchRoot: SearchRoot, depth: number): Promise<string[]> {
  const entries = await searchRoot
    .confine(directory)
    .then((real) => readdir(real, { withFileTypes: true }))
    .catch(() => []);
  const found: string[] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(directory, entry.name);
    if (entry.isDirectory() && depth > 0) found.push(...(await rulesIn(path, searchRoot, depth - 1)));
    else if (entry.name.endsWith(".md")) found.push(path);
  }
  return found;
}

async function collect(
  path: string,
  searchRoot: SearchRoot,
  into: Collection,
  importers: string[] = [],
): Promise<void> {
  const label = searchRoot.label(path);
  const skip = (why: string): void => {
    into.warnings.push(`Skipped ${label}${importers[0] ? `, which ${importers[0]} imports` : ""}: ${why}.`);
  };
  let real: string;
  let text: string;
  try {
    if (into.seen.has(await realpath(path))) return;
    // Prose has @names and @scoped/packages too, so only what is plainly a file counts as a broken import.
    if (importers.length > 0 && (await stat(path)).isDirectory()) return;
    real = await searchRoot.confine(path);
    if (importers.length > MAX_HOPS) return skip(`imports may nest only ${MAX_HOPS} deep`);
    if (into.seen.size >= MAX_FILES) return skip(`only ${MAX_FILES} convention files are read`);
    into.seen.add(real);
    const warn = (doubt: string): number => into.warnings.push(`${label} ${doubt}. Save it as UTF-8.`);
    text = (await readText(real, warn)).replace(/^\n+/, "").trimEnd();
  } catch (error) {
    const wasMeant = importers.length > 0 ? /\.md$/i.test(path) : await lstat(path).then(Boolean, () => false);
    if (wasMeant || !isMissing(error)) skip(reasonOf(error));
    return;
  }
  if (text === "" || into.files.some((file) => file.text === text)) return;
  into.files.push({ label, text });
  for (const name of importsOf(text)) {
    const target = name.startsWith("~/") ? join(into.userHome, name.slice(2)) : resolve(dirname(real), name);
    await collect(target, searchRoot, into, [label, ...importers]);
  }
}

/** The `@path` words outside code and comments. */
function importsOf(text: string): string[] {
  let fence: string | undefined;
  const prose = text.split("\n").filter((line) => {
    const mark = /^\s*(`{3,}(?!.*`)|~{3,})/.exec(line)?.[1];
    if (fence === undefined) fence = mark;
    else if (mark?.startsWith(fence)) fence = undefined;
    return fence === undefined && mark === undefined;
  });
  const bare = prose.join("\n").replace(/``[^\n]{0,500}?``|`[^`\n]*`|<!--[\s\S]*?(?:-->|$)/g, " ");
  const names = [...bare.matchAll(/(?<=^|[\s(*])@((?:\\ |[^\s@]){1,200})/g)].map(([, name = ""]) =>
    name.replace(/#.*|[.,;:!?)*]+$/, "").replaceAll("\\ ", " "),
  );
  return [...new Set(names)].filter(Boolean).slice(0, MAX_FILES);
}
