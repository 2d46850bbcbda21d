export interface Check {
  name: string;
  status: "ok" | "warning" | "failed";
  found: string;
  /** What to do, unless it is ok. */
  fix?: string;
}

const MOST_NAMED = 5;

export function ok(name: string, found: string): Check {
  return { name, status: "ok", found };
}

export function warning(name: string, found: string, fix: string): Check {
  return { name, status: "warning", found, fix };
}

export function failed(name: string, found: string, fix: string): Check {
  return { name, status: "failed", found, fix };
}

export function someOf(problems: readonly string[]): string {
  const more = problems.length > MOST_NAMED ? [`And ${problems.length - MOST_NAMED} more.`] : [];
  return [...problems.slice(0, MOST_NAMED), ...more].join("\n");
}
