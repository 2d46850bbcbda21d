import type { ReactNode } from "react";

/** How much stays in front of the first match, so that it is within a row's two lines. */
const LEAD = 24;

/** One character for each of the text's, with case and accents left out. */
function plain(text: string): string {
  return text.replace(/./gsu, (each) => {
    const base = [...each.normalize("NFKD").toLowerCase()][0] ?? each;
    return base.length === each.length ? base : each;
  });
}

/** A text with the words of a search marked in it. */
export function Marked({ text, query }: { text: string; query: string }): ReactNode {
  const words = plain(query).match(/[\p{L}\p{N}\p{Extended_Pictographic}]+/gu);
  const found = words ? [...plain(text).matchAll(new RegExp(words.join("|"), "gu"))] : [];
  const first = found[0]?.index ?? 0;
  let from = first > LEAD ? text.indexOf(" ", first - LEAD) + 1 : 0;
  if (first > LEAD && (from === 0 || from > first)) from = first;
  const parts: ReactNode[] = from > 0 ? ["…"] : [];
  for (const { index, 0: word } of found) {
    parts.push(text.slice(from, index), <mark key={index}>{text.slice(index, index + word.length)}</mark>);
    from = index + word.length;
  }
  return [...parts, text.slice(from)];
}
