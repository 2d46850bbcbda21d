import ignore, { type Ignore } from "ignore";
import { z } from "zod";
import { type RawPath, toText } from "./raw-path.js";

/** Ignore rules from outside a directory's own files. `prefix` is the directory's path as those rules see it. */
export const OuterRule = z.object({ prefix: z.string(), text: z.string() });
export type OuterRule = z.infer<typeof OuterRule>;

interface Layer {
  matcher: Ignore;
  /** Finds something in every path that a pattern matches, in a fraction of the matcher's time. */
  sieve: RegExp;
  /** The path as this layer's file would write it. */
  localize: (path: string) => string;
}

function matcherOf(patterns: string | Ignore): Ignore {
  return ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns);
}

/** Looks for the longest plain part of each pattern. A pattern with none lets every path through. */
function sieveOf(text: string): RegExp {
  const patterns = text.split("\n").filter((line) => line.trim() !== "" && !line.startsWith("#"));
  // Every new repository has an exclude file of only comments. An empty expression would let all its paths through.
  if (patterns.length === 0) return /^(?!)/;
  const parts = patterns.map((pattern) => {
    const plain = pattern.replace(/[[\\].*/s, "").match(/[\w.~-]+/g) ?? [];
    return plain.reduce((longest, part) => (part.length > longest.length ? part : longest), "").slice(0, 32);
  });
  return new RegExp(parts.length > 1000 ? "" : [...new Set(parts)].join("|").replaceAll(".", "\\."));
}

/** The ignore files that apply in one folder. As in git, the deepest file with a matching pattern decides. */
export class IgnoreRules {
  private constructor(
    /** Deepest first. */
    private readonly layers: readonly Layer[],
  ) {}

  /** `outer` lists the weakest first. */
  static from(outer: readonly OuterRule[]): IgnoreRules {
    const layers = outer.map(({ prefix, text }) => ({
      matcher: matcherOf(text),
      sieve: sieveOf(text),
      localize: (path: string): string => prefix + path,
    }));
    return new IgnoreRules(layers.reverse());
  }

  /** The rules inside `folder`, which is not ignored, given the text of its ignore file. */
  inside(folder: RawPath, text: string): IgnoreRules {
    const path = folder === "" ? "" : `${toText(folder)}/`;
    const layers = path === "" ? this.layers : this.layers.map((layer) => admitting(layer, path));
    if (text === "") return new IgnoreRules(layers);
    const localize = (inner: string): string => inner.slice(path.length);
    return new IgnoreRules([{ matcher: matcherOf(text), sieve: sieveOf(text), localize }, ...layers]);
  }

  ignores(path: RawPath, isFolder: boolean): boolean {
    const text = toText(path) + (isFolder ? "/" : "");
    for (const { matcher, sieve, localize } of this.layers) {
      const local = localize(text);
      if (!sieve.test(local)) continue;
      const { ignored, unignored } = matcher.test(local);
      if (ignored || unignored) return ignored;
    }
    return false;
  }
}

/** A matcher ignores all that is under a folder it ignores, even when a deeper file has taken the folder back. */
function admitting(layer: Layer, folder: string): Layer {
  const local = layer.localize(folder);
  if (!layer.sieve.test(local) || !layer.matcher.ignores(local)) return layer;
  return { ...layer, matcher: matcherOf(layer.matcher).add(`!/${local.replace(/[\\*?[]/g, "\\$&")}`) };
}
