import { readdir } from "node:fs/promises";
import { resolve } from "node:path";
import { failure } from "../define.js";
import { attempt } from "../files/disk.js";
import { pageOf } from "../files/page.js";
import { pageSize } from "../text.js";
import type { ToolContext, ToolResult } from "../tool.js";
import { readText } from "./search-roots.js";
import { findSkills, type Skill, whereIs } from "./skills.js";

export async function openSkill(
  { name, file, offset = 1 }: { name: string; file?: string; offset?: number },
  context: ToolContext,
): Promise<ToolResult> {
  const workspace = await context.workspace();
  const skills = await findSkills({ ...context, workspace }, []);
  const skill = skills.find((other) => other.name === name.replace(/^\//, ""));
  if (!skill) {
    const names = skills.filter(({ listed }) => listed).map((other) => other.name);
    return failure(
      `There is no skill named "${name}". ${names.length > 0 ? `There are: ${names.join(", ")}.` : ""}`.trim(),
    );
  }
  const where = whereIs(skill, workspace, "this tool");
  const text = file
    ? await attempt(`read ${file} of ${name}`, () => contentOf(skill, file))
    : `[${where}]\n${skill.body}`;
  if (offset <= 1 && text.length <= pageSize(context.room)) return { output: text };
  return { output: await pageOf([text], { offset, limit: Number.POSITIVE_INFINITY, room: context.room }) };
}

async function contentOf({ searchRoot }: Skill, file: string): Promise<string> {
  const real = await searchRoot.confine(resolve(searchRoot.directory, file));
  const names = await readdir(real).catch(() => undefined);
  return names ? names.sort().join("\n") : readText(real);
}
