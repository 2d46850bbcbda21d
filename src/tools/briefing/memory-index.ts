import { messageOf } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { type MemoryContext, ownerMemory, projectNotes } from "../memory-store.js";
import { linesThatFit } from "../text.js";
import type { BriefingContext } from "./search-roots.js";

export interface Notes {
  scope: "user" | "project";
  text: string;
}

export async function findNotes(searchRoot: MemoryContext & BriefingContext, warnings: string[]): Promise<Notes[]> {
  const notebooks = [
    { scope: "user", notebook: ownerMemory(searchRoot) },
    { scope: "project", notebook: searchRoot.workspace && projectNotes(searchRoot.workspace, searchRoot.records) },
  ] as const;
  const found: Notes[] = [];
  for (const { scope, notebook } of notebooks) {
    const text = await notebook?.read().catch((error) => void warnings.push(messageOf(error)));
    if (text?.trim()) found.push({ scope, text: text.replace(/\r\n?/g, "\n").trim() });
  }
  return found;
}

/** Notes that fit are given whole. Of longer ones the model gets the headings and the newest lines. */
export function renderNotes(all: readonly Notes[], room: number): string {
  const wholes = all.map(({ scope, text }) => `Scope ${scope}:\n${text}`);
  const parts = all.map((notes, index) => {
    const whole = wholes[index] ?? "";
    const others = wholes.reduce((sum, other, at) => sum + (at === index ? 0 : other.length + 1), 0);
    const share = Math.max(room - others, Math.floor(room / all.length) - 1);
    return whole.length <= share ? whole : indexOf(notes, share);
  });
  return parts.filter(Boolean).join("\n");
}

function indexOf({ scope, text }: Notes, room: number): string {
  const lines = text.split("\n").filter((line) => line.trim());
  const isHeading = (line: string): boolean => /^#{1,6} /.test(line);
  const title = `Scope ${scope} (part of ${lines.length} lines; read the rest with the memory tool):`;
  if (title.length > room) return "";
  const shorten = (line: string): string => oneLine(line, 200);
  const top = [title, ...linesThatFit(lines.filter(isHeading).map(shorten), (room - title.length) / 3)].join("\n");
  const newest = lines
    .filter((line) => !isHeading(line))
    .slice(-500)
    .reverse()
    .map(shorten);
  return [top, ...linesThatFit(newest, room - top.length - 1).reverse()].join("\n");
}
