import type { Checkpoint } from "./checkpoint.js";
import type { Attachment, ReplyPart } from "./content.js";
import type { Outgoing } from "./events.js";
import { type Mask, maskName, maskStrings } from "./mask.js";
import type { Pending, State } from "./state.js";

// The kinds of field that events have. `event-table.ts` gives each field its kind.

export interface Field<Value> {
  /** The value as it may be stored. */
  mask?: (value: Value, mask: Mask) => Value;
  /** What search and recall see of it. */
  search?: (value: Value) => string;
  /** The blobs and the checkpoint that `gc` must keep for it. */
  blobs?: (value: Value) => string[];
  checkpoint?: (value: Value) => Checkpoint | null;
}

/** An id, a path or a set of numbers: changing it would break what refers to it. */
export const exact = {};
/** Every string in it is text that a person, a model or a tool wrote. */
export const text = { mask: maskStrings };
export const searchedText: Field<string> = { ...text, search: (value) => value };
export const sessionName: Field<string> = { mask: maskName };
export const blob: Field<string> = { blobs: (id) => [id] };
export const checkpoint: Field<Checkpoint> = { checkpoint: (value) => value };

/** An object in which only these keys hold text. The others may be tags, which a mask must not touch. */
export function textIn<Value>(...keys: (keyof Value)[]): Required<Pick<Field<Value>, "mask">> {
  return {
    mask(value, mask) {
      const masked = { ...value };
      for (const key of keys) if (value[key] !== undefined) masked[key] = maskStrings(value[key], mask);
      return masked;
    },
  };
}

export function listOf<Item>(item: Required<Pick<Field<Item>, "mask">>): Field<Item[]> {
  return { mask: (items, mask) => items.map((each) => item.mask(each, mask)) };
}

const file = textIn<Attachment>("name", "mediaType", "text");
export const files: Field<Attachment[]> = { ...listOf(file), blobs: (all) => all.map((each) => each.blob) };
export const pending = textIn<Pending>("args", "preview");

export const outgoing: Field<Outgoing> = {
  mask(message, mask) {
    if (message.kind === "text") return { ...message, text: mask(message.text) };
    if (message.kind === "file") return { ...message, file: file.mask(message.file, mask) };
    return { ...message, pending: pending.mask(message.pending, mask) };
  },
  blobs: (message) => (message.kind === "file" ? [message.file.blob] : []),
};

const callPart = textIn<Extract<ReplyPart, { type: "call" }>>("name", "args", "unparsed");

function maskPart(part: ReplyPart, mask: Mask): ReplyPart[] {
  if (part.type === "call") return [callPart.mask(part, mask)];
  const text = mask(part.text);
  // A provider refuses reasoning that no longer matches its signature, so such a block goes with its secret.
  return part.type === "reasoning" && part.provider && text !== part.text ? [] : [{ ...part, text }];
}

function valuesOf(value: unknown): string {
  if (typeof value === "object" && value !== null) return Object.values(value).map(valuesOf).join("\n");
  return String(value);
}

function partText(part: ReplyPart): string {
  return part.type === "call" ? `${part.name} ${part.unparsed ?? valuesOf(part.args)}` : part.text;
}

export const replyParts: Field<ReplyPart[]> = {
  mask: (parts, mask) => parts.flatMap((part) => maskPart(part, mask)),
  search: (parts) => parts.map(partText).join("\n"),
};

/** A carried state is folded from masked entries. Only a compaction's summary is new in it. */
export const carriedState: Field<State> = {
  mask: ({ header, context }, mask) => ({
    header,
    context: { ...context, summary: maskStrings(context.summary, mask) },
  }),
  checkpoint: ({ header }) => header.checkpoint,
};
