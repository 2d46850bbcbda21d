import editDistance from "leven";

function essence(name: string): string {
  return name
    .slice(0, 100)
    .toLowerCase()
    .replace(/^perdure_|^limits\.|^channels\.|[^a-z0-9]/g, "");
}

/** " Did you mean X?" for the nearest of `names`, or nothing when none is near. */
export function didYouMean(given: string, names: readonly string[]): string {
  const wanted = essence(given);
  const [best] = names
    .map((name) => {
      const known = essence(name);
      const overlaps = wanted.length > 3 && (known.includes(wanted) || wanted.includes(known));
      return { name, far: Math.min(editDistance(wanted, known), overlaps ? 2.5 : Number.POSITIVE_INFINITY) };
    })
    .sort((a, b) => a.far - b.far);
  return best && best.far < (wanted.length > 3 ? 3 : 2) ? ` Did you mean ${best.name}?` : "";
}
