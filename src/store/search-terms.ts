import { hasCode } from "../base/errors.js";
import { decodedSlices, textSlices } from "../base/slices.js";
import type { Blobs } from "./blobs.js";

// Every store indexes these terms as they are, so all of them find the same things. Changing them needs a migration.

/** Scripts that put no spaces between words. */
const UNSPACED =
  "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}ー\\p{sc=Hangul}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}";
export const LETTER = `[[\\p{L}\\p{N}\\p{M}]--[${UNSPACED}]]`;
const LONGEST_TERM = 64;
/** Slices overlap, so a word or a phrase that one cuts is whole in the other. */
const OVERLAP = 4096;
/** Indexing an entry stops once it is past either. Storing its terms is one step, which nothing can interrupt. */
const MOST_TERMS = 20_000;
const MOST_CHARACTERS = 4_000_000;

/** The term of an entry whose end is not indexed, so that a search must read it. No text has this term. */
export const PARTLY_INDEXED = "…";

// Built at first use, since a process that only reads and appends should not pay for Unicode tables.
let patterns: { word: RegExp; unspaced: RegExp } | undefined;
function unicode(): { word: RegExp; unspaced: RegExp } {
  patterns ??= {
    word: new RegExp(`[${UNSPACED}]+|[${LETTER}_]+|\\p{Extended_Pictographic}`, "gv"),
    unspaced: new RegExp(`^[${UNSPACED}]`, "v"),
  };
  return patterns;
}

function isAscii(text: string): boolean {
  return Buffer.byteLength(text) === text.length;
}

/** Removes the differences that a search ignores: case, accents and width. */
export function fold(text: string): string {
  if (isAscii(text)) return text.toLowerCase();
  const plain = text.normalize("NFKD").replace(/[\u0300-\u036f]|\ufe0f/g, "");
  return plain.normalize("NFC").toLowerCase().replaceAll("ς", "σ");
}

export function wordsOf(folded: string): string[] {
  return folded.match(isAscii(folded) ? /\w+/g : unicode().word) ?? [];
}

export function isUnspaced(word: string): boolean {
  return word.charCodeAt(0) > 0x7f && unicode().unspaced.test(word);
}

/** Each character with the next, and the last alone, so that every character begins a term. */
export function bigramsOf(word: string): string[] {
  return [...word].map((character, index, all) => character + (all[index + 1] ?? ""));
}

export function termOf(word: string): string {
  return word.length > LONGEST_TERM ? word.slice(0, LONGEST_TERM).toWellFormed() : word;
}

function addTerms(terms: Set<string>, text: string): void {
  for (const word of wordsOf(fold(text))) {
    if (isUnspaced(word)) for (const bigram of bigramsOf(word)) terms.add(bigram);
    else terms.add(termOf(word));
    if (word.includes("_")) for (const part of word.split("_")) if (part !== "") terms.add(termOf(part));
  }
}

/** The distinct terms of a text, or of its start if it is huge. */
export async function termsOf(slices: AsyncIterable<string>): Promise<string[]> {
  const terms = new Set<string>();
  let characters = 0;
  for await (const slice of slices) {
    if (characters > MOST_CHARACTERS) return [...terms, PARTLY_INDEXED];
    addTerms(terms, slice);
    if (terms.size > MOST_TERMS) return [...[...terms].slice(0, MOST_TERMS), PARTLY_INDEXED];
    characters += slice.length;
  }
  return [...terms];
}

/** An entry's text, and then all of its long output. A lost blob costs only its own words. */
export async function* slicesOf({ text, blob }: { text: string; blob?: string }, blobs: Blobs): AsyncIterable<string> {
  yield* textSlices(text, OVERLAP);
  if (blob === undefined) return;
  try {
    yield* decodedSlices(blobs.pieces?.(blob) ?? (await blobs.get(blob)), OVERLAP);
  } catch (error) {
    if (!hasCode(error, "not_found", "damaged")) throw error;
  }
}
