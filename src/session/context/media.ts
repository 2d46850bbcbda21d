import type { Attachment } from "../format/content.js";
import type { CallResult, Context, Item } from "../format/state.js";

/** Anthropic refuses a side past 8,000 px, and past 2,000 px once a request holds more than 20 images. */
const LONGEST_SIDE = 8000;
const MOST_FILES = 20;
/** Old files leave in batches, because each departure breaks the provider's cache. */
const BATCH = 10;

const NO_FILES: readonly Attachment[] = [];

/** Each request asks this of every item, and few have any. */
export function filesOf(item: Item): readonly Attachment[] {
  if (item.kind !== "reply") return (item.kind === "input" && item.attachments) || NO_FILES;
  return item.results.some(hasMedia) ? item.results.flatMap((result) => result?.media ?? []) : NO_FILES;
}

function hasMedia(result: CallResult | null): boolean {
  return result?.media !== undefined;
}

export function isTooLarge({ width = 0, height = 0 }: Attachment): boolean {
  return Math.max(width, height) > LONGEST_SIDE;
}

/** The most bytes of files in one request, and in one image. */
export interface MediaLimits {
  request: number;
  image: number;
}

export interface MediaModel {
  accepts(mediaType: string): boolean;
  mediaLimits?: MediaLimits;
}

/** As base64, these stay within Anthropic's 32 MB for a request and 10 MB for an image. */
const USUAL_LIMITS: MediaLimits = { request: 22_000_000, image: 7_800_000 };

const megabytes = (bytes: number): string => `${bytes / 1e6} MB`;

/** Why the model is never shown this file, whatever else the request holds. */
function obstacle(file: Attachment, { accepts, mediaLimits = USUAL_LIMITS }: MediaModel): string | undefined {
  if (!accepts(file.mediaType)) return "it doesn't take this type of file";
  if (isTooLarge(file)) return `an image may have at most ${LONGEST_SIDE} pixels on a side`;
  const most = file.mediaType.startsWith("image/") ? mediaLimits.image : mediaLimits.request;
  return file.bytes > most ? `such a file may have at most ${megabytes(most)}` : undefined;
}

/** The images and documents whose bytes go into the next request. */
export function shownMedia(context: Context, model: MediaModel): Attachment[] {
  const most = (model.mediaLimits ?? USUAL_LIMITS).request;
  const bytesOf = (files: Attachment[]): number => files.reduce((total, file) => total + file.bytes, 0);
  let shown: Attachment[] = [];
  for (const item of context.items) {
    const files = filesOf(item);
    if (item.seq < context.mediaFrom || files.length === 0) continue;
    const added: Attachment[] = [];
    for (const file of files) {
      if (file.text === undefined && !obstacle(file, model) && bytesOf(added) + file.bytes <= most) added.push(file);
    }
    if (added.length === 0) continue;
    shown.push(...added);
    if (bytesOf(shown) > most) while (shown.length > added.length && bytesOf(shown) > most / 2) shown.shift();
    shown = shown.slice(Math.ceil(Math.max(0, shown.length - MOST_FILES) / BATCH) * BATCH);
  }
  return shown;
}

/** Tells a person which of the newest images and PDFs the model will never have seen, and why. */
export function unseenMedia(context: Context, model: MediaModel): { text: string; unseen: string[] }[] {
  const lastReply = context.items.findLastIndex((item) => item.kind === "reply");
  const newest = context.items.slice(Math.max(0, lastReply));
  if (newest.every((item) => filesOf(item).length === 0)) return [];
  const shown = shownMedia(context, model);
  const room = `one request takes at most ${MOST_FILES} files and ${megabytes((model.mediaLimits ?? USUAL_LIMITS).request)}`;
  const names = new Map<string, Attachment[]>();
  for (const item of newest) {
    for (const file of filesOf(item)) {
      if (file.text !== undefined || shown.includes(file) || !/^image\/|\/pdf$/.test(file.mediaType)) continue;
      const why =
        obstacle(file, model) ?? (item.seq < context.mediaFrom ? "the provider refused the request with files" : room);
      names.set(why, [...(names.get(why) ?? []), file]);
    }
  }
  return [...names].map(([why, files]) => ({
    text: `The model was not shown ${files.map(({ name }) => name).join(", ")}: ${why}.`,
    unseen: files.map(({ blob }) => blob),
  }));
}
