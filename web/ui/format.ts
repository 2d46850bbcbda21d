import { UNIT_MS } from "../../src/base/duration.js";
import type { Session } from "../../src/client/index.js";

export function titleOf(session: Session): string {
  return session.name ?? (session.title || "Untitled session");
}

export function count(amount: number, thing: string): string {
  return `${amount.toLocaleString("en")} ${thing}${amount === 1 ? "" : "s"}`;
}

export function dollars(amount: number): string {
  return amount > 0 && amount < 0.005 ? "<$0.01" : `$${amount.toFixed(2)}`;
}

export function tokens(amount: number): string {
  return amount.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
}

export function size(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

const UNITS = (["d", "h", "m", "s"] as const).map((unit) => [unit, UNIT_MS[unit]] as const);

/** Exact, such as `1h 30m`. */
export function span(ms: number): string {
  const parts = UNITS.map(([unit, each], at) => `${Math.floor((ms % (UNITS[at - 1]?.[1] ?? Infinity)) / each)}${unit}`);
  return parts.filter((part) => !part.startsWith("0")).join(" ") || `${ms}ms`;
}

export function when(instant: string | number): string {
  return new Date(instant).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function baseName(path: string): string {
  return path.split("/").findLast(Boolean) ?? path;
}
