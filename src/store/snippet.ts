import { head, oneLine, tail } from "../base/text.js";
import { fold } from "./search-terms.js";

const BEFORE = 60;
const LENGTH = 200;

/** Folding can change a text's length, so a position in the folded text has to be walked back to the original. */
function unfoldedPosition(text: string, folded: number): number {
  let position = 0;
  let left = folded;
  for (const step of [4096, 64, 4]) {
    while (position < text.length) {
      const { length } = fold(text.slice(position, position + step));
      if (length > left) break;
      left -= length;
      position += step;
    }
  }
  return position;
}

/** One line of `text` around the position `at` of its folded form. */
export function snippetAt(text: string, at: number): string {
  const before = head(text, unfoldedPosition(text, at));
  const start = before.length - tail(before, BEFORE).length;
  return (start > 0 ? "…" : "") + oneLine(text.slice(start), LENGTH);
}
