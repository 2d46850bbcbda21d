import { isUtf8 } from "node:buffer";
import { hasCode } from "../../base/errors.js";
import { decodeInSlices, encodeInSlices } from "../../base/slices.js";
import { headAndTail } from "../../base/text.js";
import { decodeText, doubtAbout, formatOf, isBinary } from "../../config/text-file.js";
import type { Attachment } from "../../session/format/content.js";
import { searchable } from "../../session/format/event-table.js";
import type { Entry } from "../../session/format/events.js";
import { imageTypeOf } from "../../tools/files/media-type.js";
import type { Uses } from "../services.js";
import { maskLong } from "./mask-long.js";

// Long outputs and files are stored once, as blobs. The log holds what the model is shown of them.

const SHOWN_OF_TEXT_FILE = 30_000;
const MASK_MARGIN = 20_000;
/** So many characters are within the margin of any limit. */
const SHORT_OUTPUT = MASK_MARGIN / 3;

async function withinLimit(services: Uses<"settings">, output: string): Promise<{ output: string; bytes: Buffer }> {
  const limit = services.settings.limits.outputBytes;
  const bytes = await encodeInSlices(output);
  // A command stops at the limit by itself, and then adds a note, which the margin keeps.
  if (bytes.length <= limit + MASK_MARGIN) return { output, bytes };
  const kept = await decodeInSlices(bytes.subarray(0, limit));
  const cut = `${kept}\n[Output past the limit of ${limit} bytes (limits.outputBytes) was dropped.]`;
  return { output: cut, bytes: await encodeInSlices(cut) };
}

/** `room` is how many characters are shown. */
export async function storeOutput(
  services: Uses<"settings" | "blobs" | "mask">,
  raw: string,
  room: number,
): Promise<{ output: string; blob?: string }> {
  if (raw.length <= Math.min(room, SHORT_OUTPUT)) {
    const output = services.mask(raw);
    if (output.length <= Math.min(room, SHORT_OUTPUT)) return { output };
  }
  const { output, bytes } = await withinLimit(services, await maskLong(raw, services.mask));
  if (output.length <= room) return { output };
  const shown = headAndTail(output, room);
  try {
    return { output: shown, blob: await services.blobs.put(bytes) };
  } catch (error) {
    // The call has happened, and its outcome may still fit where its whole output does not.
    if (!hasCode(error, "disk_full")) throw error;
    return { output: `${shown}\n[The disk had no room for the whole output, so the part left out is lost.]` };
  }
}

async function sizeOfImage(bytes: Uint8Array): Promise<{ width: number; height: number } | undefined> {
  try {
    const { width, height } = (await import("image-size")).imageSize(bytes);
    return { width, height };
  } catch {
    return undefined;
  }
}

export interface NewFile {
  name: string;
  mediaType: string;
  bytes: Uint8Array;
}

export async function storeFile(
  services: Uses<"blobs" | "mask">,
  { name, mediaType: claimed, bytes }: NewFile,
): Promise<Attachment> {
  const image = imageTypeOf(bytes);
  const file = { name, mediaType: image ?? claimed, bytes: bytes.length };
  if (image) {
    const size = await sizeOfImage(bytes);
    return { ...file, ...(size ?? { text: "[The image is damaged.]" }), blob: await services.blobs.put(bytes) };
  }
  if (claimed === "application/pdf" || /^(audio|video)\//.test(claimed) || isBinary(bytes)) {
    const unreadable = claimed.startsWith("image/") ? { text: "[This is no PNG, JPEG, GIF or WebP image.]" } : {};
    return { ...file, ...unreadable, blob: await services.blobs.put(bytes) };
  }
  const format = formatOf(bytes);
  const doubt = doubtAbout(bytes, format);
  const original = decodeText(bytes, format.encoding);
  const text = await maskLong(original, services.mask);
  const stored = text === original && isUtf8(bytes) ? bytes : await encodeInSlices(text);
  return {
    ...file,
    bytes: stored.length,
    text: headAndTail(text, SHOWN_OF_TEXT_FILE) + (doubt ? `\n[This file ${doubt}.]` : ""),
    blob: await services.blobs.put(stored),
  };
}

export async function entryAt(services: Uses<"store">, session: string, seq: number): Promise<Entry | undefined> {
  const [entry] = await services.store.read(session, { after: seq - 1, before: seq + 1 });
  return entry;
}

async function blobText(services: Uses<"blobs">, blob: string): Promise<string> {
  return decodeInSlices(await services.blobs.get(blob));
}

/** All the text of an entry, with its long output or text files read in. */
export async function wholeText(services: Uses<"blobs">, entry: Entry): Promise<string | undefined> {
  const found = entry.type === "delivered" ? { text: entry.text } : searchable(entry);
  if (!found) return undefined;
  const texts = ["blob" in found && found.blob ? await blobText(services, found.blob) : found.text];
  for (const file of ("attachments" in entry && entry.attachments) || []) {
    const isText = file.text !== undefined && !file.mediaType.startsWith("image/");
    if (isText) texts.push(`[${file.name}]\n${await blobText(services, file.blob)}`);
  }
  return texts.join("\n\n");
}
