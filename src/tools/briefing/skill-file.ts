import { messageOf } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";

const MAX_FRONT_MATTER = 20_000;
const MAX_DESCRIPTION = 1500;

export interface SkillFile {
  name: string;
  description: string;
  /** False for a skill that only a person may call for. */
  listed: boolean;
  /** False for a skill that only the model may call for. */
  isCommand: boolean;
  hint: string;
  body: string;
}

/** Undefined for a text that has no front matter. Throws the reason when it can't be read. */
export async function frontMatterOf(text: string): Promise<{ field(key: string): string; body: string } | undefined> {
  const lines = text.trimStart().split("\n");
  if (lines[0]?.trimEnd() !== "---") return undefined;
  const end = lines.findIndex((line, index) => index > 0 && /^(---|\.\.\.)\s*$/.test(line));
  if (end < 0) throw new Error("its front matter has no closing --- line");
  const fields = await fieldsOf(lines.slice(1, end).join("\n").replaceAll("\u00A0", " "));
  const field = (key: string): string => {
    const value: unknown = fields.get(key);
    // A hint such as [issue] is a list to YAML.
    if (key === "argument-hint" && Array.isArray(value)) return `[${value.join(", ")}]`;
    return typeof value === "string" ? value.trim() : "";
  };
  return {
    field,
    body: lines
      .slice(end + 1)
      .join("\n")
      .trim(),
  };
}

/** Throws the reason when the text is no skill. A missing or unusable name is replaced by the folder's. */
export async function parseSkill(text: string, folder: string): Promise<SkillFile> {
  const parsed = await frontMatterOf(text);
  if (!parsed) throw new Error("it does not start with front matter between --- lines");
  const { field, body } = parsed;
  const description = oneLine(field("description"), MAX_DESCRIPTION);
  if (!description) throw new Error("its front matter has no description");
  return {
    name: /^[\p{L}\p{N}][\p{L}\p{N} _.:-]{0,63}$/u.test(field("name")) ? field("name") : oneLine(folder, 64),
    description,
    listed: field("disable-model-invocation").toLowerCase() !== "true",
    isCommand: field("user-invocable").toLowerCase() !== "false",
    hint: field("argument-hint"),
    body,
  };
}

async function fieldsOf(source: string): Promise<Map<unknown, unknown>> {
  if (source.length > MAX_FRONT_MATTER) throw new Error(`its front matter is over ${MAX_FRONT_MATTER} characters`);
  const { parse } = await import("yaml");
  const read = (yaml: string): Map<unknown, unknown> => {
    // The blank line stands for the opening ---, so that an error names the file's own line.
    const value: unknown = parse(`\n${yaml}`, { schema: "failsafe", mapAsMap: true, logLevel: "error" });
    return value instanceof Map ? value : new Map();
  };
  try {
    return read(source);
  } catch (error) {
    try {
      return read(repaired(source));
    } catch {
      throw new Error(`its front matter is not valid YAML (${messageOf(error).split("\n")[0]?.replace(/:$/, "")})`);
    }
  }
}

/** Repairs YAML that other agents accept in skills: tabs, unquoted colons, and hints such as `[a] [b]`. */
function repaired(source: string): string {
  return source
    .replace(/^\t+/gm, (tabs) => "  ".repeat(tabs.length))
    .replace(/^(description|argument-hint|compatibility):[ \t]+(?=[^\s"'|>])/gm, "$1: >-\n ");
}
