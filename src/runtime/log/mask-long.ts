import { setImmediate as nextTurn } from "node:timers/promises";
import type { Mask } from "../../session/format/mask.js";

const SLICE = 1 << 20;
/** Longer than any secret: the most that Linux allows an environment variable. */
const MARGIN = 1 << 17;

function cutsSecret(text: string, at: number, mask: Mask): boolean {
  const [before, after] = [text.slice(at - MARGIN, at), text.slice(at, at + MARGIN)];
  return mask(before) + mask(after) !== mask(before + after);
}

/** The first place from about `from` on where a cut changes nothing that is masked. A line's end is the likeliest. */
async function safeCut(text: string, from: number, mask: Mask): Promise<number> {
  for (let at = from, step = 1; at < text.length; at += step, step *= 2) {
    at += text.slice(at, at + MARGIN).indexOf("\n") + 1;
    await nextTurn();
    if (!cutsSecret(text, at, mask)) return at;
  }
  return text.length;
}

/** Gives what `mask` would, and lets other sessions run meanwhile. */
export async function maskLong(text: string, mask: Mask): Promise<string> {
  let masked = "";
  let changed = false;
  for (let start = 0; start < text.length; ) {
    const end = await safeCut(text, start + SLICE, mask);
    const slice = text.slice(start, end);
    const result = mask(slice);
    changed ||= result !== slice;
    masked += result;
    start = end;
  }
  // The joined slices would be a second copy.
  return changed ? masked : text;
}
