import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { commandIn } from "../../api/typed-text.js";
import { type FileReader, readText, type SearchRoot } from "../briefing/search-roots.js";
import { frontMatterOf } from "../briefing/skill-file.js";
import { shelvesOf } from "../briefing/skills.js";
import { isMissing, reasonOf } from "../files/disk.js";
import { type Command, fillIn, withRunNote } from "./command.js";

const MAX_ENTRIES = 500;
const MAX_DEPTH = 3;

async function load(shelf: SearchRoot, parts: readonly string[]): Promise<Command> {
  const name = parts.join(":").slice(0, -".md".length).replace(/\s+/g, "-");
  if (commandIn(`/${name}`)?.name !== name) throw new Error("a command's name has only letters, digits and _ . -");
  const text = await readText(await shelf.confine(join(shelf.directory, ...parts)));
  const { field, body } = (await frontMatterOf(text)) ?? { field: () => "", body: text.trim() };
  if (body === "") throw new Error("it is empty");
  return {
    name,
    description: field("description") || (body.split("\n", 1)[0] ?? "").replace(/^#+\s*/, ""),
    hint: field("argument-hint"),
    source: "file",
    expand: (args) => withRunNote(fillIn(body, args, true) ?? `${body}\n\n${args}`.trim(), body),
  };
}

async function commandsOn(shelf: SearchRoot, warnings: string[]): Promise<Command[]> {
  const commands: Command[] = [];
  let seen = 0;
  const visit = async (parts: readonly string[]): Promise<void> => {
    const path = join(shelf.directory, ...parts);
    try {
      if (/\.md$/i.test(parts.at(-1) ?? "")) commands.push(await load(shelf, parts));
      else if (parts.length <= MAX_DEPTH) {
        for (const name of (await readdir(await shelf.confine(path))).sort()) {
          if (!name.startsWith(".") && ++seen <= MAX_ENTRIES) await visit([...parts, name]);
        }
      }
    } catch (error) {
      if (!isMissing(error)) warnings.push(`Skipped ${shelf.label(path)}: ${reasonOf(error)}.`);
    }
  };
  await visit([]);
  if (seen > MAX_ENTRIES) warnings.push(`Only ${MAX_ENTRIES} entries of ${shelf.label(shelf.directory)} are read.`);
  return commands;
}

/** Markdown files, nearest folder first. `git/commit.md` is `/git:commit`. */
export async function fileCommands(reader: FileReader, warnings: string[]): Promise<Command[]> {
  const commands: Command[] = [];
  for (const shelf of shelvesOf(reader, "commands")) {
    if (existsSync(shelf.directory)) commands.push(...(await commandsOn(shelf, warnings)));
  }
  return commands;
}
