import type { Checkpoint } from "./checkpoint.js";
import type { ReplyPart } from "./content.js";
import { type Entry, isBase } from "./events.js";

function valuesOf(value: unknown): string {
  if (typeof value === "object" && value !== null) return Object.values(value).map(valuesOf).join("\n");
  return String(value);
}

function partText(part: ReplyPart): string {
  return part.type === "call" ? `${part.name} ${part.unparsed ?? valuesOf(part.args)}` : part.text;
}

/** What search and recall see of an entry. When `blob` is set, it holds the whole of which `text` is a part. */
export function searchable(entry: Entry): { text: string; blob?: string } | undefined {
  switch (entry.type) {
    case "input":
    case "said":
    case "notice":
      return { text: entry.text };
    case "reply":
      return { text: entry.parts.map(partText).join("\n") };
    case "call_finished":
      return { text: entry.output, blob: entry.blob };
    case "exec_finished":
      return { text: `$ ${entry.command}\n${entry.output}`, blob: entry.blob };
    case "compacted":
      return { text: entry.summary };
    default:
      return undefined;
  }
}

/** The blobs that an entry names, apart from those of its checkpoints. */
export function blobsOf(entry: Entry): string[] {
  const files = [
    ...("attachments" in entry ? (entry.attachments ?? []) : []),
    ...("media" in entry ? (entry.media ?? []) : []),
    ...(entry.type === "outgoing" && entry.message.kind === "file" ? [entry.message.file] : []),
  ];
  return [...files.map((file) => file.blob), ...("blob" in entry && entry.blob ? [entry.blob] : [])];
}

export function checkpointsOf(entry: Entry): Checkpoint[] {
  const checkpoint = isBase(entry) ? entry.state?.header.checkpoint : "checkpoint" in entry && entry.checkpoint;
  return checkpoint ? [checkpoint] : [];
}

/** An entry as followers get it. */
export function withoutState(entry: Entry): Entry {
  if (!isBase(entry)) return entry;
  const { state: _state, ...rest } = entry;
  return rest;
}
