import { basename, join } from "node:path";

// What can be read off a command's text, for rules that restrict. A script or a variable hides what it does.

/** A quoted or bare word, a redirection, or something that ends a simple command. */
const TOKEN = /(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;&|()`<>'"\\])+|\d*>&\d|<<+|[<>]+|[;&|()`\n]/gs;
const SUBSTITUTION = /\$\(([^()]*)\)|`([^`]*)`/g;
const WRAPPER =
  /^(?:!|\{|if|then|elif|else|do|while|until|sudo|env|exec|command|builtin|time|timeout|nice|nohup|stdbuf|xargs)$/;
const READERS =
  /^(?:cat|head|tail|less|more|sed|awk|grep|rg|jq|cut|sort|nl|od|xxd|base64|strings|diff|cp|mv|source|\.)$/;
const WRITERS = /^(?:tee|rm|mv|touch|truncate|chmod)$/;
const MOST_NESTED = 3;

export interface CommandWords {
  /** Each simple command, as written and as it is without wrappers such as `timeout 5`. */
  commands: string[];
  /** The files that it names, relative to where it starts or absolute. */
  reads: string[];
  writes: string[];
}

function unquoted(word: string): string {
  return word.replace(/'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)/gs, (_, a, b, c) => a ?? b ?? (c === "\n" ? "" : c));
}

function simpleCommands(command: string, depth = 0): string[][] {
  const found: string[][] = [[]];
  const inner: string[] = [];
  for (const token of command.match(TOKEN) ?? []) {
    const words = found.at(-1) ?? [];
    if (/^[;&|()`\n]$/.test(token)) found.push([]);
    else if (token !== "\\\n" && !/^\d*>&\d$/.test(token)) {
      const isScript =
        words.at(-1) === "eval" || (/^-\w*c$/.test(words.at(-1) ?? "") && /sh$/.test(words.at(-2) ?? ""));
      if (isScript) inner.push(unquoted(token));
      else if (token.includes('"')) inner.push(...[...token.matchAll(SUBSTITUTION)].map(([, a, b]) => a ?? b ?? ""));
      words.push(unquoted(token));
    }
  }
  const nested = depth < MOST_NESTED ? inner.flatMap((script) => simpleCommands(script, depth + 1)) : [];
  return [...found.filter((words) => words.length > 0), ...nested];
}

function unwrapped(words: readonly string[]): string[] {
  const at = words.findIndex((word) => !WRAPPER.test(word) && !/^(?:\w+=|-|\d)/.test(word));
  return at < 0 ? [] : [basename(words[at] ?? ""), ...words.slice(at + 1)];
}

export function wordsOf(command: string): CommandWords {
  const found: CommandWords = { commands: [], reads: [], writes: [] };
  let directory = ".";
  const place = (word: string): string => (/^[/~]/.test(word) ? word : join(directory, word));
  for (const words of simpleCommands(command)) {
    const after = (mark: RegExp): string[] => words.filter((_, at) => mark.test(words[at - 1] ?? ""));
    const plain = words.filter((word, at) => !/^[<>]+$/.test(word) && !/^[<>]+$/.test(words[at - 1] ?? ""));
    const [program = "", ...rest] = unwrapped(plain);
    const files = rest.filter((word) => !word.startsWith("-"));
    // The first word of these is a pattern or a script.
    const inputs = /^(?:sed|awk|grep|rg|jq)$/.test(program)
      ? files.slice(1)
      : program === "cp"
        ? files.slice(0, -1)
        : files;
    const inPlace = program === "sed" && rest.some((word) => /^(?:-i|--in-place)/.test(word));
    const outputs = WRITERS.test(program) || inPlace ? inputs : program === "cp" ? files.slice(-1) : [];
    found.commands.push(words.join(" "), [program, ...rest].join(" "));
    found.reads.push(...[...after(/^<$/), ...(READERS.test(program) ? inputs : [])].map(place));
    found.writes.push(...[...after(/^>+$/), ...outputs].map(place));
    if (program === "cd" && files[0]) directory = place(files[0]);
  }
  return found;
}

/** Every word that may be a path, as it is from where the command starts. */
export function pathsIn(command: string): string[] {
  const { reads, writes } = wordsOf(command);
  return [...new Set([...reads, ...writes, ...simpleCommands(command).flatMap((words) => words.slice(1))])];
}
