import type { Briefing, Header } from "../../session/format/state.js";
import { anyToolUses } from "../builtin.js";
import type { MemoryContext } from "../memory-store.js";
import { findConventions, renderConventions } from "./conventions.js";
import { environmentOf } from "./environment.js";
import { findNotes, renderNotes } from "./memory-index.js";
import type { BriefingContext } from "./search-roots.js";
import { findSkills, renderSkills } from "./skills.js";

const MAX_MEMORY_CHARS = 8000;
const MAX_SKILLS_CHARS = 16_000;
/** The part of the budget that long conventions leave to memory and skills. */
const RESERVED = 0.25;

export interface BriefingRequest extends BriefingContext, MemoryContext {
  /** The characters that environment, conventions, memory and skills may take together. */
  budgetChars: number;
  /** The folders below the workspace that calls have reached. */
  folders?: readonly string[] | undefined;
}

export type LoadedBriefing = Omit<Briefing, "instructions"> & { warnings: string[] };

/** The same files give the same text, since it opens every request and providers cache it. */
export async function loadBriefing(request: BriefingRequest): Promise<LoadedBriefing> {
  const tools = builtinsOf(request.header);
  const warnings: string[] = [];
  const files = await findConventions(request, request.folders ?? [], warnings);
  const notes = anyToolUses(tools, "memory") ? await findNotes(request, warnings) : [];
  const found = anyToolUses(tools, "skills") ? await findSkills(request, warnings) : [];

  const environment = await environmentOf(request, anyToolUses(tools, "commands"));
  let room = Math.max(request.budgetChars - environment.length, 0);
  const memoryWanted = renderNotes(notes, MAX_MEMORY_CHARS).length;
  const skillsWanted = renderSkills(found, MAX_SKILLS_CHARS).length;
  const reserved = Math.min(memoryWanted + skillsWanted, Math.floor(room * RESERVED));
  const conventions = renderConventions(files, room - reserved, warnings);
  room -= conventions.length;
  const memory = renderNotes(notes, Math.min(Math.max(room - skillsWanted, room >> 1), MAX_MEMORY_CHARS));
  const skills = renderSkills(found, Math.min(room - memory.length, MAX_SKILLS_CHARS));
  return { environment, conventions, memory, skills, warnings };
}

function builtinsOf({ tools, customTools = [] }: Header): string[] {
  return tools.filter((name) => !customTools.includes(name));
}
