import type { LocalSessions } from "../api/local-sessions.js";
import type { ProjectNote } from "../api/project-views.js";
import { headAndTail } from "../base/text.js";
import type { Backlog } from "./backlog.js";
import { TOPICS } from "./journal.js";
import { type ProjectState, trackOf } from "./state.js";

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

/** Takes in what people have written since. A note for a feature gives it its tries back. */
export async function readNotes(
  sessions: LocalSessions,
  session: string,
  state: ProjectState,
  backlog: Backlog,
): Promise<void> {
  const from = state.notesRead;
  const { notes, through } = await notesAfter(sessions, session, from);
  // Another worker has read them meanwhile.
  if (state.notesRead !== from) return;
  state.notesRead = through;
  for (const { text, feature } of notes) {
    const open = backlog.get(feature);
    const track = open && !backlog.passes(open) && trackOf(state, open.id);
    if (track) Object.assign(track, { blocked: undefined, advice: [...(track.advice ?? []), text] });
    else state.notes.push(text);
  }
}
