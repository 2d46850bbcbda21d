import picomatch from "picomatch";

/** The characters that each reading takes as themselves. Parentheses are more often a name's than a pattern's. */
const LITERAL = [/(?<!\\)[()]/g, /(?!)/g, /(?<!\\)[()[\]!+@|]/g, /(?<!\\)[()[\]!+@|{}"]/g];

/**
 * The ways to read a glob, the likeliest first. Web frameworks name folders `(auth)` and `[...slug]`, so a part of the
 * pattern that is the name of something among `paths` stands for itself.
 */
export function readingsOf(glob: string, paths: readonly string[]): RegExp[] {
  const names = new Set(paths.flatMap((path) => path.split("/")));
  const readings = LITERAL.map((literal) =>
    glob
      .split("/")
      .map((part) => part.replace(names.has(part) && !part.includes("*") ? /[^\w\s.\P{ASCII}-]/gu : literal, "\\$&"))
      .join("/"),
  );
  return [...new Set(readings)].map((reading) => picomatch.makeRe(reading, { dot: true }));
}
