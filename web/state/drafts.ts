import { useMemo } from "react";
import { tryParseJson } from "../../src/base/json.js";
import { isKeptFile, type KeptFile, type Memory } from "./memory.js";
import { useStore } from "./store.js";

export interface Draft {
  text: string;
  files: readonly KeptFile[];
  /** The pending item that was on screen when its first character was typed. */
  answers: string | null;
}

/** Null is the session that does not exist yet. */
function keysOf(session: string | null): Record<keyof Draft, string> {
  const id = session ?? "new";
  return { text: `draft.${id}`, files: `files.${id}`, answers: `answers.${id}` };
}

function filesIn(json: string): KeptFile[] {
  const files = tryParseJson(json);
  return Array.isArray(files) ? files.filter(isKeptFile) : [];
}

export function draftOf(memory: Memory, session: string | null): Draft {
  const read = (part: keyof Draft): string => memory.text(keysOf(session)[part]).get();
  return { text: read("text"), files: filesIn(read("files")), answers: read("answers") || null };
}

export function useDraft(memory: Memory, session: string | null): Draft {
  const keys = keysOf(session);
  const text = useStore(memory.text(keys.text));
  const files = useStore(memory.text(keys.files));
  const answers = useStore(memory.text(keys.answers)) || null;
  return { text, files: useMemo(() => filesIn(files), [files]), answers };
}

export function saveDraft(memory: Memory, session: string | null, { text, files, answers }: Partial<Draft>): void {
  const keys = keysOf(session);
  if (text !== undefined) memory.write(keys.text, text);
  if (files !== undefined) memory.write(keys.files, files.length > 0 ? JSON.stringify(files) : "");
  if (answers !== undefined) memory.write(keys.answers, answers ?? "");
}

export const NO_DRAFT: Draft = { text: "", files: [], answers: null };

/** Puts words back into the message box, in front of what is there. They then answer nothing. */
export function restoreDraft(memory: Memory, session: string | null, text: string, files: Draft["files"] = []): void {
  const draft = draftOf(memory, session);
  const joined = [text, draft.text].filter(Boolean).join("\n\n");
  saveDraft(memory, session, { text: joined, files: [...files, ...draft.files], answers: null });
}

/** Where the text in a question's own field is kept. With no `pending`, what all of a session's keys begin with. */
export function answerKey(session: string, pending = ""): string {
  return `answer.${session}.${pending}`;
}

/** Only for a session that the gateway says is gone. */
export function forget(memory: Memory, session: string): void {
  if (memory.lastSession() === session) memory.write("session", "");
  memory.dropFiles(draftOf(memory, session).files);
  saveDraft(memory, session, NO_DRAFT);
  for (const key of [`command.${session}`, `ways.${session}`]) memory.write(key, "");
  for (const key of memory.keys(answerKey(session))) memory.write(key, "");
}
