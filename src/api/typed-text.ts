import type { CommandView } from "./views.js";

// What a person's text can hold besides words: a leading /command, and files named with @.

const MENTION = /(?<![^\s([])@(?:"([^"\n]+)"|(\S+))/g;

/** A message may begin with a path, such as /etc/hosts, which is no command. */
export function commandIn(text: string): { name: string; args: string } | undefined {
  const [whole, name = ""] = /^\/([\p{L}\p{N}_][\p{L}\p{N}_:.-]*)?(?=\s|$)/u.exec(text) ?? [];
  return whole === undefined ? undefined : { name, args: text.slice(whole.length).trim() };
}

/** For each `@path`, what it may mean: as it is written, then without the punctuation of the sentence around it. */
export function mentionsIn(text: string): string[][] {
  return [...text.matchAll(MENTION)].map(([, quoted, bare = ""]) =>
    quoted === undefined
      ? [...new Set([bare, bare.replace(/(?:[:#]L?\d+(?:-L?\d+)?)?[.,;:!?)\]'"]{0,8}$/, "")])]
      : [quoted],
  );
}

export function mentionOf(path: string): string {
  return /\s/.test(path) ? `@"${path}"` : `@${path}`;
}

export interface Suggestion {
  label: string;
  detail: string;
  /** It takes the place of what is being typed. */
  text: string;
}

export function commandSuggestion({ name, hint, description }: Omit<CommandView, "source">): Suggestion {
  return { label: `/${name} ${hint}`.trim(), detail: description, text: `/${name} ` };
}

/** A folder stays open, so that its files are offered next. */
export function pathSuggestion(path: string): Suggestion {
  const mention = mentionOf(path);
  return { label: path, detail: "", text: path.endsWith("/") ? mention.replace(/"$/, "") : `${mention} ` };
}

/** The mention that a text ends in, while it is being typed: its length, and the part of a path so far. */
export function openMention(text: string): { length: number; query: string } | undefined {
  const found = /(?<![^\s([])@(?:"([^"\n]*)|([^\s"]*))$/.exec(text.slice(-500));
  return found ? { length: found[0].length, query: found[1] ?? found[2] ?? "" } : undefined;
}
