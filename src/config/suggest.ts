/** How many characters must be added, removed or changed to turn one into the other. */
export function distance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min((row[j] ?? 0) + Number(a[i] !== b[j]), (row[j + 1] ?? 0) + 1, (next[j] ?? 0) + 1));
    }
    row = next;
  }
  return row[b.length] ?? 0;
}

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
      return { name, far: Math.min(distance(wanted, known), overlaps ? 2.5 : Number.POSITIVE_INFINITY) };
    })
    .sort((a, b) => a.far - b.far);
  return best && best.far < (wanted.length > 3 ? 3 : 2) ? ` Did you mean ${best.name}?` : "";
}
