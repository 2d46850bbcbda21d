import type { Attachment } from "../format/content.js";
import type { Context, Item } from "../format/state.js";

/** Anthropic refuses a side past 8,000 px, and past 2,000 px once a request holds more than 20 images. */
const LONGEST_SIDE = 8000;
const MOST_FILES = 20;
/** Old files leave in batches, because each departure breaks the provider's cache. */
const BATCH = 10;

export function filesOf(item: Item): Attachment[] {
  if (item.kind === "reply") return item.results.flatMap((result) => result?.media ?? []);
  return item.kind === "input" ? (item.attachments ?? []) : [];
}

export function isTooLarge({ width = 0, height = 0 }: Attachment): boolean {
  return Math.max(width, height) > LONGEST_SIDE;
}

/** The images and documents whose bytes go into the next request. */
export function shownMedia(context: Context, accepts: (mediaType: string) => boolean): Attachment[] {
  const files = context.items
    .flatMap((item) => (item.seq < context.mediaFrom ? [] : filesOf(item)))
    .filter((file) => file.text === undefined && accepts(file.mediaType) && !isTooLarge(file));
  return files.slice(Math.ceil(Math.max(0, files.length - MOST_FILES) / BATCH) * BATCH);
}
