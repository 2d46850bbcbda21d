import type { JsonObject } from "../session/format/content.js";
import type { Pending } from "../session/format/state.js";

export interface DiffLine {
  /** A gap names a file or a place in it. */
  kind: "same" | "added" | "removed" | "gap";
  text: string;
}

const KINDS: Readonly<Record<string, DiffLine["kind"]>> = { " ": "same", "+": "added", "-": "removed" };

/** The arguments that the preview's diff does not show. */
export function argumentsBesidePreview({ args, preview }: Pending): JsonObject {
  return Object.fromEntries(Object.entries(args).filter(([name]) => name !== preview?.covers));
}

/** All that an approval must show, as named values, for a surface that has only text. */
export function approvalFields(pending: Pending): JsonObject {
  const { note, diff } = pending.preview ?? {};
  return { ...argumentsBesidePreview(pending), ...(note && { note }), ...(diff && { diff }) };
}

/** Every line of the preview's diff. */
export function previewLines({ preview }: Pending): DiffLine[] {
  let inHunk = false;
  return (preview?.diff ? preview.diff.replace(/\n$/, "").split(/\r?\n/) : []).map((row) => {
    inHunk = row.startsWith("@@") || (inHunk && !row.startsWith("diff "));
    const kind = inHunk ? KINDS[row.charAt(0)] : undefined;
    return kind ? { kind, text: row.slice(1) } : { kind: "gap", text: row };
  });
}

/** What a person agrees to with `approve: "sandbox"`. */
export const SANDBOX_MODE_TERMS: string =
  "A rewind undoes changes to files, but not to ignored files or git history, and nothing that was sent: " +
  "with an open network, a command can send out whatever it can read.";
