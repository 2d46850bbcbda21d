import type { LocalSessions } from "../api/local-sessions.js";
import type { ProjectNote } from "../api/project-views.js";
import { headAndTail } from "../base/text.js";
import { TOPICS } from "./journal.js";

/** People's notes in a project's log. A message to its session, as from a linked chat, is one too. */
export async function notesAfter(
  sessions: LocalSessions,
  session: string,
  after: number,
): Promise<{ notes: ProjectNote[]; through: number }> {
  const entries = await sessions.entries(session, { after, types: ["annotated", "input"] });
  const notes = entries.flatMap((entry): ProjectNote[] => {
    if (entry.type === "annotated") return entry.topic === TOPICS.note ? [entry.data as ProjectNote] : [];
    if (entry.type !== "input" || entry.source.kind !== "person" || entry.text.trim() === "") return [];
    return [{ text: headAndTail(entry.text, 4000), feature: /^(\S+):/.exec(entry.text)?.[1] }];
  });
  return { notes, through: entries.at(-1)?.seq ?? after };
}
