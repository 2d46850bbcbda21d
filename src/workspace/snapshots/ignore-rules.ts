import ignore, { type Ignore } from "ignore";
import { z } from "zod";
import { type RawPath, toText } from "./raw-path.js";

/** Ignore rules from outside a directory's own files. `prefix` is the directory's path as those rules see it. */
export const OuterRule = z.object({ prefix: z.string(), text: z.string() });
export type OuterRule = z.infer<typeof OuterRule>;

interface Layer {
  matcher: Ignore;
  /** The path as this layer's file would write it. */
  localize: (path: string) => string;
}

function matcherOf(patterns: string | Ignore): Ignore {
  return ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns);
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
      localize: (path: string): string => prefix + path,
    }));
    return new IgnoreRules(layers.reverse());
  }

  /** The rules inside `folder`, which is not ignored, given the text of its ignore file. */
  inside(folder: RawPath, text: string): IgnoreRules {
    const path = folder === "" ? "" : `${toText(folder)}/`;
    const layers = path === "" ? this.layers : this.layers.map((layer) => admitting(layer, path));
    if (text === "") return new IgnoreRules(layers);
    return new IgnoreRules([{ matcher: matcherOf(text), localize: (inner) => inner.slice(path.length) }, ...layers]);
  }

  ignores(path: RawPath, isFolder: boolean): boolean {
    const text = toText(path) + (isFolder ? "/" : "");
    for (const { matcher, localize } of this.layers) {
      const { ignored, unignored } = matcher.test(localize(text));
      if (ignored || unignored) return ignored;
    }
    return false;
  }
}

/** A matcher ignores all that is under a folder it ignores, even when a deeper file has taken the folder back. */
function admitting(layer: Layer, folder: string): Layer {
  const local = layer.localize(folder);
  if (!layer.matcher.ignores(local)) return layer;
  return { ...layer, matcher: matcherOf(layer.matcher).add(`!/${local.replace(/[\\*?[]/g, "\\$&")}`) };
}
