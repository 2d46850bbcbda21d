import type { CommandView } from "../../api/views.js";

/** What a person can call for with `/name`. */
export interface Command extends CommandView {
  /** The message that it stands for, given all that was typed after its name. */
  expand(args: string): string | Promise<string>;
}

/** Splits at spaces, except inside quotes that begin a word. */
export function wordsOf(args: string): string[] {
  return [...args.matchAll(/"([^"]*)"(?!\S)|'([^']*)'(?!\S)|\S+/g)].map(
    ([word, double, single]) => double ?? single ?? word,
  );
}

/** An amount such as $5.00 or $20 is no placeholder. */
const PLACEHOLDER = /\$ARGUMENTS\[(\d+)\]|\$ARGUMENTS\b|\$(\d)(?![.,]?\d)/g;

/**
 * Puts arguments in their places, in one pass, so that a `$1` in an argument stays. Claude Code first counted from $1 and
 * later from $0, so a template that has a $0 counts from there. Undefined when the template has no place for them.
 */
export function fillIn(template: string, args: string, numbered: boolean): string | undefined {
  const words = wordsOf(args);
  const places = [...template.matchAll(PLACEHOLDER)].filter(([, , digit]) => numbered || digit === undefined);
  if (places.length === 0) return undefined;
  const first = places.some(([, , digit]) => digit === "0") ? 0 : 1;
  return template.replace(PLACEHOLDER, (place, index: string | undefined, digit: string | undefined) => {
    if (digit !== undefined) return numbered ? (words[Number(digit) - first] ?? "") : place;
    return index === undefined ? args : (words[Number(index)] ?? "");
  });
}

/** A file runs nothing by itself. The model runs such commands, under the session's approvals. */
export function withRunNote(text: string, template: string): string {
  const note = "[Each !`command` above stands for its output. Run those first.]";
  return /(^|\s)!`[^`\n]+`/.test(template) ? `${text}\n\n${note}` : text;
}
