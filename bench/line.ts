import { PEER_PACKAGES } from "./install-peers.js";
import type { Contender, Lab, Peer } from "./lab.js";

export type Values = Partial<Record<Contender, number>>;

export interface Target {
  /** What Perdure's figure is divided by. With none, the figure itself is held to the limit. */
  of?: "the best peer" | "the floor" | "the release";
  limit: number;
  atLeast?: boolean;
}

/** One line of the table. */
export interface Line {
  label: string;
  unit: string;
  values: Values;
  target?: Target;
  /** What is held to the target. Null when what it is divided by was not run. */
  ratio: number | null;
  met: boolean | null;
}

/** Lines, or the Markdown that a program of its own printed. */
export type Row = (lab: Lab) => Promise<Line[] | string>;

function divisor(values: Values, { of, atLeast }: Target): number | undefined {
  if (of === undefined) return 1;
  if (of === "the floor") return values.floor;
  if (of === "the release") return values.release;
  const peers = (Object.keys(PEER_PACKAGES) as Peer[]).flatMap((peer) => values[peer] ?? []);
  return peers.length === 0 ? undefined : (atLeast ? Math.max : Math.min)(...peers);
}

export function line(label: string, unit: string, values: Values, target?: Target): Line {
  const by = target && divisor(values, target);
  if (!target || by === undefined || values.perdure === undefined) {
    return { label, unit, values, target, ratio: null, met: null };
  }
  const ratio = values.perdure / by;
  return { label, unit, values, target, ratio, met: target.atLeast ? ratio >= target.limit : ratio <= target.limit };
}

export const count = (value: number): string => value.toLocaleString("en");
