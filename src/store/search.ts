import { head } from "../base/text.js";
import { searchable } from "../session/format/event-table.js";
import type { Entry } from "../session/format/events.js";
import type { Blobs } from "./blobs.js";
import { bigramsOf, fold, isUnspaced, LETTER, PARTLY_INDEXED, slicesOf, termOf, wordsOf } from "./search-terms.js";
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
/** How many partly indexed entries a search of all sessions reads through. */
const MOST_SCANNED = 10;
const TO_SCAN: Term[] = [{ text: PARTLY_INDEXED, prefix: false }];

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

interface Found {
  snippet: string;
  isPhrase: boolean;
}

/** Looks for all the words in one text. `whole` is for a text of which the index could not say that it has them. */
function matcher(words: string[], whole: boolean): (slices: AsyncIterable<string>) => Promise<Found | undefined> {
  const findPhrase = phraseFinder(words);
  const longest = termOf(words.reduce((a, b) => (b.length > a.length ? b : a)));
  const findLongest = phraseFinder([longest]);
  // The index knows only that the bigrams of a word all occur, and not that they are adjacent.
  const wanted = words.map((word) => ({
    part: isUnspaced(word) ? word : termOf(word),
    findWhole: whole ? phraseFinder([word]) : undefined,
  }));
  return async (slices) => {
    let missing = wanted;
    let snippet: string | undefined;
    for await (const text of slices) {
      const folded = fold(text);
      const here = wanted.filter(({ part, findWhole }) => folded.includes(part) && findWhole?.(folded) !== -1);
      const phraseAt = here.length === wanted.length ? findPhrase(folded) : -1;
      if (phraseAt >= 0) return { snippet: snippetAt(text, phraseAt), isPhrase: true };
      missing = missing.filter((word) => !here.includes(word));
      if (snippet !== undefined || !here.some(({ part }) => part.startsWith(longest))) continue;
      const wordAt = findLongest(folded);
      snippet = snippetAt(text, wordAt >= 0 ? wordAt : folded.indexOf(longest));
    }
    return missing.length === 0 && snippet !== undefined ? { snippet, isPhrase: false } : undefined;
  };
}

interface Source {
  candidates: AsyncIterable<Candidate>;
  match: ReturnType<typeof matcher>;
}

async function bestHits(sources: Source[], limit: number, blobs: Blobs): Promise<Hit[]> {
  const exact: Hit[] = [];
  const scattered: Hit[] = [];
  const seen = new Set<string>();
  for (const { candidates, match } of sources) {
    for await (const { session, entry } of candidates) {
      const content = searchable(entry);
      const place = `${session}/${entry.seq}`;
      if (!content || seen.has(place)) continue;
      seen.add(place);
      // A long output is read only if the part of it that the entry holds won't do.
      const found =
        (await match(slicesOf({ text: content.text }, blobs))) ??
        (content.blob === undefined ? undefined : await match(slicesOf(content, blobs)));
      if (found) (found.isPhrase ? exact : scattered).push({ session, seq: entry.seq, snippet: found.snippet });
      if (exact.length >= limit) return exact;
    }
  }
  return [...exact, ...scattered].slice(0, limit);
}

function wordsIn(query: string): string[] {
  return wordsOf(fold(head(query, LONGEST_QUERY))).slice(0, MOST_WORDS);
}

/** The terms of every entry that `search` could find. */
function widestTerms(query: string): Term[] {
  return wordsIn(query)
    .flatMap(termsFor)
    .map((term) => (canBegin(term) ? { ...term, prefix: true } : term));
}

/** The sessions in which `search` may find the query. `find` gives those with an entry that has all the terms. */
export async function sessionsToSearch(query: string, find: (terms: Term[]) => Promise<string[]>): Promise<string[]> {
  const terms = widestTerms(query);
  return terms.length === 0 ? [] : [...new Set([...(await find(terms)), ...(await find(TO_SCAN))])];
}

/** Entries with every word of the query, those with the exact phrase first. Failing that, words may be beginnings. */
export async function search({ text, within, limit }: SearchQuery, find: FindCandidates, blobs: Blobs): Promise<Hit[]> {
  const words = wordsIn(text);
  if (words.length === 0) return [];
  const terms = words.flatMap(termsFor);
  const most = Math.max(limit, MOST_CANDIDATES);
  const match = matcher(words, false);
  const scan = { candidates: find(TO_SCAN, "owner" in within ? MOST_SCANNED : most), match: matcher(words, true) };
  const hits = await bestHits([{ candidates: find(terms, most), match }, scan], limit, blobs);
  if (hits.length > 0 || !terms.some(canBegin)) return hits;
  return bestHits([{ candidates: find(widestTerms(text), most), match }], limit, blobs);
}
