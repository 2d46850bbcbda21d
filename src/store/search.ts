import { head } from "../base/text.js";
import { searchable } from "../session/format/event-table.js";
import type { Entry } from "../session/format/events.js";
import type { Blobs } from "./blobs.js";
import { bigramsOf, fold, isUnspaced, LETTER, termOf, wholeText, wordsOf } from "./search-terms.js";
import { snippetAt } from "./snippet.js";
import type { Hit, SearchQuery } from "./store.js";

/** It holds no ASCII but letters, digits and `_`, so it is safe between quotes in any query language. */
export interface Term {
  text: string;
  prefix: boolean;
}

/** A row of the index that has the terms. */
export interface Match {
  log: number;
  seq: number;
  /** Null for an entry that is kept only for forks. */
  session: string | null;
}

export interface Candidate {
  session: string;
  entry: Entry;
}

/** Up to `limit` entries that have all the terms: recently updated sessions first, and in each the newest first. */
export type FindCandidates = (terms: Term[], limit: number) => AsyncIterable<Candidate>;

const LONGEST_QUERY = 2000;
const MOST_WORDS = 32;
const MOST_CANDIDATES = 1000;

function termsFor(word: string): Term[] {
  if (!isUnspaced(word)) return [{ text: termOf(word), prefix: false }];
  const bigrams = bigramsOf(word).slice(0, MOST_WORDS);
  if (bigrams.length === 1) return [{ text: word, prefix: true }];
  return bigrams.slice(0, -1).map((text) => ({ text, prefix: false }));
}

function canBegin({ text }: Term): boolean {
  return /^\p{L}{4,}$/u.test(text);
}

/** Where the words stand whole and in order in a folded text, or -1. */
function phraseFinder(words: string[]): (folded: string) => number {
  const start = isUnspaced(words[0] ?? "") ? "" : `(?<!${LETTER})`;
  const end = isUnspaced(words.at(-1) ?? "") ? "" : `(?!${LETTER})`;
  const phrase = new RegExp(start + words.join("[^\\p{L}\\p{N}]{0,16}") + end, "v");
  return (folded) => folded.search(phrase);
}

async function bestHits(words: string[], found: AsyncIterable<Candidate>, limit: number, blobs: Blobs): Promise<Hit[]> {
  const findPhrase = phraseFinder(words);
  const longest = termOf(words.reduce((a, b) => (b.length > a.length ? b : a)));
  const findLongest = phraseFinder([longest]);
  // The index knows only that the bigrams of a word all occur, and not that they are adjacent.
  const hasAll = (folded: string): boolean =>
    words.every((word) => folded.includes(isUnspaced(word) ? word : termOf(word)));
  const exact: Hit[] = [];
  const scattered: Hit[] = [];
  for await (const { session, entry } of found) {
    const content = searchable(entry);
    if (!content) continue;
    const text = hasAll(fold(content.text)) ? content.text : await wholeText(content, blobs);
    const folded = fold(text);
    if (!hasAll(folded)) continue;
    const phraseAt = findPhrase(folded);
    if (phraseAt >= 0) exact.push({ session, seq: entry.seq, snippet: snippetAt(text, phraseAt) });
    else if (scattered.length < limit) {
      const wordAt = findLongest(folded);
      const snippet = snippetAt(text, wordAt >= 0 ? wordAt : folded.indexOf(longest));
      scattered.push({ session, seq: entry.seq, snippet });
    }
    if (exact.length >= limit) break;
  }
  return [...exact, ...scattered].slice(0, limit);
}

function wordsIn(query: string): string[] {
  return wordsOf(fold(head(query, LONGEST_QUERY))).slice(0, MOST_WORDS);
}

/** The terms of every entry that `search` could find. */
export function widestTerms(query: string): Term[] {
  return wordsIn(query)
    .flatMap(termsFor)
    .map((term) => (canBegin(term) ? { ...term, prefix: true } : term));
}

/** Entries with every word of the query, those with the exact phrase first. Failing that, words may be beginnings. */
export async function search({ text, limit }: SearchQuery, find: FindCandidates, blobs: Blobs): Promise<Hit[]> {
  const words = wordsIn(text);
  if (words.length === 0) return [];
  const terms = words.flatMap(termsFor);
  const most = Math.max(limit, MOST_CANDIDATES);
  const hits = await bestHits(words, find(terms, most), limit, blobs);
  if (hits.length > 0 || !terms.some(canBegin)) return hits;
  return bestHits(words, find(widestTerms(text), most), limit, blobs);
}
