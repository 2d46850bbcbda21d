import type { Contender } from "./lab.js";
import type { Line } from "./line.js";

export const TITLES: Readonly<Record<Contender, string>> = {
  perdure: "Perdure",
  release: "Release",
  "pi-durable": "pi-durable",
  pi: "pi",
  langgraph: "LangGraph",
  floor: "Floor",
};

export function figure(value: number, unit = ""): string {
  const digits = value.toLocaleString(
    "en",
    value < 1 ? { maximumSignificantDigits: 2 } : { maximumSignificantDigits: 3 },
  );
  return unit === "×" ? `${digits}×` : `${digits} ${unit}`.trim();
}

function verdict({ target, unit, ratio, met }: Line): string[] {
  if (!target) return ["", ""];
  const limit = target.of ? `${figure(target.limit, "×")} ${target.of}` : figure(target.limit, unit);
  const reached = ratio !== null && target.of ? `${figure(ratio, "×")}, ` : "";
  const option = target.of === "the release" ? "--release" : "--peers";
  return [
    `${target.atLeast ? "≥" : "≤"} ${limit}`,
    met === null ? `needs ${option}` : reached + (met ? "met" : "**missed**"),
  ];
}

/** Markdown, padded so that it reads in a terminal too. */
export function table(lines: readonly Line[]): string {
  const columns = (Object.keys(TITLES) as Contender[]).filter((who) =>
    lines.some(({ values }) => values[who] !== undefined),
  );
  const head = ["Measure", ...columns.map((who) => TITLES[who]), "Target", "Result"];
  const body = lines.map((line) => {
    const figures = columns
      .map((who) => line.values[who])
      .map((value) => (value === undefined ? "" : figure(value, line.unit)));
    return [line.label, ...figures, ...verdict(line)];
  });
  const widths = head.map((title, at) => Math.max(title.length, ...body.map((cells) => cells[at]?.length ?? 0)));
  const isFigure = (at: number): boolean => at > 0 && at <= columns.length;
  const rule = widths.map((width, at) => "-".repeat(width - 1) + (isFigure(at) ? ":" : "-"));
  const pad = (cell: string, at: number): string => cell[isFigure(at) ? "padStart" : "padEnd"](widths[at] ?? 0);
  return [head, rule, ...body].map((cells) => `| ${cells.map(pad).join(" | ")} |`).join("\n");
}
