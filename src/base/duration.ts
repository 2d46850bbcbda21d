export const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 } as const;

/** Reads `500ms`, `30s`, `10m`, `1h30m`, `2d`. Undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  const compact = text.replaceAll(" ", "").toLowerCase();
  if (compact.length > 40 || !/^(\d+(\.\d+)?(ms|[smhdw]))+$/.test(compact)) return undefined;
  let total = 0;
  for (const [, amount, unit] of compact.matchAll(/([\d.]+)(ms|[smhdw])/g)) {
    total += Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS];
  }
  return Math.round(total);
}

/** How long ago, in its largest whole unit, such as `3h`. Less than a minute is `now`. */
export function age(instant: string): string {
  const ms = Date.now() - Date.parse(instant);
  const unit = (["d", "h", "m"] as const).find((each) => ms >= UNIT_MS[each]);
  return unit ? `${Math.floor(ms / UNIT_MS[unit])}${unit}` : "now";
}
