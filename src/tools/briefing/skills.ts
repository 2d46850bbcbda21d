import { existsSync } from "node:fs";
import { readdir, realpath } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import { oneLine } from "../../base/text.js";
import { isWithin } from "../../workspace/snapshots/raw-path.js";
import { isMissing, reasonOf } from "../files/disk.js";
import { linesThatFit } from "../text.js";
import { confinedTo, type FileReader, isAdminsOwn, projectRoots, readText, type SearchRoot } from "./search-roots.js";
import { parseSkill, type SkillFile } from "./skill-file.js";

const FOLDERS = [".perdure", ".agents", ".claude"];
const MAX_SKILLS = 500;

export interface Skill extends SkillFile {
  /** Its folder, and the bounds of the files in it. */
  searchRoot: SearchRoot;
}

/** Sorted by name. The nearest folder wins a clash. */
export async function findSkills(reader: FileReader, warnings: string[]): Promise<Skill[]> {
  const skills = new Map<string, Skill>();
  for (const shelf of shelvesOf(reader, "skills").filter(({ directory }) => existsSync(directory))) {
    const skip = (path: string, error: unknown): undefined => {
      if (!isMissing(error)) warnings.push(`Skipped ${shelf.label(path)}: ${reasonOf(error)}.`);
      return undefined;
    };
    const listed = await shelf
      .confine(shelf.directory)
      .then((real) => readdir(real))
      .catch((error) => skip(shelf.directory, error));
    const names = (listed ?? []).filter((name) => !name.startsWith(".")).sort();
    if (names.length > MAX_SKILLS) skip(`${shelf.directory} in part`, `only ${MAX_SKILLS} skills are read`);
    for (const name of names.slice(0, MAX_SKILLS)) {
      const directory = join(shelf.directory, name);
      const skill = await load({ ...shelf, directory }, reader).catch((error) =>
        skip(join(directory, "SKILL.md"), error),
      );
      if (skill && !skills.has(skill.name)) skills.set(skill.name, skill);
    }
  }
  return [...skills.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** Descriptions shrink before any name is left out. */
export function renderSkills(skills: readonly Skill[], room: number): string {
  const listed = skills.filter((skill) => skill.listed);
  for (const length of [1500, 500, 250, 120, 60]) {
    const text = listed.map(({ name, description }) => `- ${name}: ${oneLine(description, length)}`).join("\n");
    if (text.length <= room) return text;
  }
  const names = listed.map(({ name }) => `- ${name}`);
  const shown = linesThatFit(names, room - 20);
  if (shown.length > 0 && shown.length < names.length) shown.push(`[${names.length - shown.length} more]`);
  return shown.join("\n");
}

/** The folders of that kind which the session may read, nearest first. */
export function shelvesOf(reader: FileReader, kind: "skills" | "commands"): SearchRoot[] {
  const { header, settings, workspace } = reader;
  const project = projectRoots(reader).toReversed();
  const shelves = project.flatMap((searchRoot) =>
    FOLDERS.map((name) => ({ ...searchRoot, directory: join(searchRoot.directory, name, kind) })),
  );
  if (!isAdminsOwn(header)) return shelves;
  const own = (directory: string): SearchRoot => ({
    directory,
    confine: (path) => realpath(path),
    label: (path) => path,
  });
  const { HOME } = settings.env;
  const personal = HOME ? FOLDERS.slice(1).map((name) => own(join(HOME, name, kind))) : [];
  // People link skills in from anywhere. Where the agent could have made the link, the workspace's bounds hold.
  const guarded = personal.map((shelf) => ({
    ...shelf,
    async confine(path: string): Promise<string> {
      const writable = workspace && HOME && isWithin(workspace.root, await realpath(HOME));
      return (writable && project[0] ? project[0] : shelf).confine(path);
    },
  }));
  return [...shelves, own(join(settings.home, kind)), ...guarded];
}

/** Tells the model where the paths in a skill lead. */
export function whereIs(
  { searchRoot: { directory } }: Skill,
  workspace: FileReader["workspace"],
  tool: string,
): string {
  return workspace && isWithin(workspace.root, directory)
    ? `Its paths are relative to ${join(workspace.visibleRoot, relative(workspace.root, directory))}.`
    : `Its folder is ${directory}, outside the workspace. Get its files with ${tool}'s file argument.`;
}

async function load(folder: SearchRoot, { settings }: FileReader): Promise<Skill> {
  const real = await folder.confine(folder.directory);
  const inFolder = confinedTo(real, settings, "the skill's folder");
  const text = await readText(await folder.confine(join(real, "SKILL.md")));
  const confine = async (path: string): Promise<string> => folder.confine(await inFolder(path));
  return {
    ...(await parseSkill(text, basename(folder.directory))),
    searchRoot: { ...folder, directory: real, confine },
  };
}
