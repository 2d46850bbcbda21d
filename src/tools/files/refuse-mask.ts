import { PerdureError } from "../../base/errors.js";
import { containsMask, MASK } from "../../session/format/mask.js";

// A mask written back would destroy the secret that it stands for. A file that already quotes masks may keep them.

export const MASK_REFUSAL =
  `Nothing was done: ${MASK} stands for a secret that is hidden from you, and would replace the real value. ` +
  "To change one line of such a file, use edit with an oldText that holds no mask. To add one, append it with >>. " +
  "In a command, use the secret's variable.";

/** `replaced` is in the file word for word, so its masks are quotations. */
export function refuseMoreMasks(text: string, replaced: string): void {
  if (text.split(MASK).length > replaced.split(MASK).length) throw new PerdureError("invalid", MASK_REFUSAL);
}

/** In a whole file, only a line that is already there is known to be a quotation. */
export function refuseNewMaskedLines(text: string, before: string): void {
  if (!containsMask(text)) return;
  const linesOf = (each: string): string[] => each.split(/\r?\n/).filter(containsMask);
  const known = new Set(linesOf(before));
  if (linesOf(text).some((line) => !known.has(line))) throw new PerdureError("invalid", MASK_REFUSAL);
  refuseMoreMasks(text, before);
}
