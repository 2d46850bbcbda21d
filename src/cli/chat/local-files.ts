import { statSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { mentionOf, mentionsIn } from "../../api/typed-text.js";

// Files on the person's own machine, which may be outside the workspace and far from the gateway.

const LONGEST_PASTE = 20_000;
const MOST_MENTIONS = 200;

/** The file that a path or a file: URL names, if there is one. */
function fileAt(path: string, directory: string): string | undefined {
  try {
    const full = path.startsWith("file:") ? fileURLToPath(path) : resolve(directory, path.replace(/^~(?=\/)/, homedir));
    return statSync(full).isFile() ? full : undefined;
  } catch {
    return undefined;
  }
}

/** Terminals quote a dropped path, or put a backslash before its spaces. */
function unquoted(text: string): string[] {
  return (text.match(/(?:'[^']*'|"[^"]*"|\\.|[^ \t\n'"\\])+/g) ?? []).map((word) =>
    word.replace(/'([^']*)'|"([^"]*)"|\\(.)/g, (_, single, double, escaped) => single ?? double ?? escaped),
  );
}

/** A paste that is nothing but the paths of files, as mentions of them. */
export function mentionsFor(pasted: string, directory: string): string | undefined {
  const text = pasted.trim();
  if (text === "" || text.length > LONGEST_PASTE || !/[/.]/.test(text)) return undefined;
  for (const paths of [text.split("\n"), unquoted(text)]) {
    const files = paths.flatMap((path) => fileAt(path, directory) ?? []);
    if (files.length === 0 || files.length < paths.length) continue;
    return files
      .map((file, at) => `${mentionOf(/^(~|file:)/.test(paths[at] ?? "") ? file : (paths[at] ?? file))} `)
      .join("");
  }
  return undefined;
}

/**
 * The files that a text names with @ by a whole path, or by one that leaves `directory`. Any other is the workspace's, where
 * the runtime follows no link that leads outside.
 */
export function mentionedHere(text: string, directory: string): string[] {
  const files = mentionsIn(text)
    .slice(0, MOST_MENTIONS)
    .flatMap((paths) =>
      paths
        .filter((path) => isAbsolute(path) || /^(~|\.\.)\//.test(path))
        .flatMap((path) => fileAt(path, directory) ?? [])
        .slice(0, 1),
    );
  return [...new Set(files)];
}
