import { PerdureError } from "../../base/errors.js";
import { containsMask, MASK } from "../../session/format/mask.js";

/** A mask written back would destroy the secret that it stands for. A file that already quotes masks may keep them. */
export async function refuseNewMasks(text: string, textBefore: () => Promise<string> | string): Promise<void> {
  if (!containsMask(text) || text.split(MASK).length <= (await textBefore()).split(MASK).length) return;
  throw new PerdureError(
    "invalid",
    `Nothing was written: ${MASK} stands for a secret that is hidden from you, and would replace the real value. ` +
      "Use edit on the text around it, or refer to the secret by its variable's name.",
  );
}
