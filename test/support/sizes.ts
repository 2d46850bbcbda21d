/** Set by `npm run chaos`, which runs whole what `npm test` samples. */
export const CHAOS = Boolean(process.env.CHAOS);

/** The number in a variable, or else the one for `npm test` or for `npm run chaos`. */
export function sizeFrom(variable: string, usual: number, whole = usual): number {
  const given = process.env[variable];
  if (!given) return CHAOS ? whole : usual;
  if (!/^[1-9]\d*$/.test(given)) throw new Error(`${variable} must be a whole number above 0, not "${given}".`);
  return Number(given);
}

/** Every item for `npm run chaos`, and otherwise those that `keep` picks. */
export function sample<T>(items: readonly T[], keep: (item: T, at: number) => boolean): T[] {
  return items.filter((item, at) => CHAOS || keep(item, at));
}
