import type { FileReader } from "../briefing/search-roots.js";
import { findSkills, whereIs } from "../briefing/skills.js";
import { type Command, fillIn, withRunNote } from "./command.js";

/** A skill's `$1` is left alone, since skills often quote shell scripts. */
export async function skillCommands(reader: FileReader, warnings: string[]): Promise<Command[]> {
  const skills = (await findSkills(reader, warnings)).filter(({ isCommand }) => isCommand);
  return skills.map((skill) => {
    const name = skill.name.replaceAll(" ", "-");
    const { description, hint, body } = skill;
    const opening = `[Follow the skill "${skill.name}", below. ${whereIs(skill, reader.workspace, "the skill tool")}]`;
    const expand = (args: string): string =>
      withRunNote(`${`/${name} ${args}`.trim()}\n\n${opening}\n${fillIn(body, args, false) ?? body}`, body);
    return { name, description, hint, source: "skill", expand };
  });
}
