import { memo, type ReactNode, useEffect, useMemo, useState } from "react";
import { Button } from "./controls.js";
import { count } from "./format.js";
import { type Line, type Pair, sideBySide } from "./patch.js";

const FIRST_LINES = 400;
/** Drawn in one task. More would hold up typing and scrolling. */
const BLOCK = 200;
const LONGEST_LINE = 2000;
const SIGNS = { same: " ", added: "+", removed: "−", gap: "⋯" };

interface Options {
  split?: boolean;
  /** Nothing is held back or cut, as an approval needs. */
  whole?: boolean;
}

function Row({ line, number, whole }: Pick<Options, "whole"> & { line?: Line; number?: number }): ReactNode {
  const text = line?.text ?? "";
  const cut = whole ? 0 : text.length - LONGEST_LINE;
  return (
    <div className={`line ${line?.kind ?? "blank"}`}>
      {(number !== undefined || line?.kind === "gap") && <span className="muted number">{number}</span>}
      <span className="sign">{line && SIGNS[line.kind]}</span>
      <span className="plain text">
        {cut > 0 ? `${text.slice(0, LONGEST_LINE)}… and ${count(cut, "more character")}` : text}
      </span>
    </div>
  );
}

const Block = memo(function Block({
  rows,
  start,
  split,
  whole,
}: Options & { rows: readonly Pair[]; start: number }): ReactNode {
  return (
    <div className={`lines ${split ? "split" : ""} ${start > 0 ? "later" : ""}`}>
      {rows
        .slice(start, start + BLOCK)
        .flatMap(([left, right], at) =>
          split
            ? [
                <Row key={`left${at}`} line={left} number={left?.before} />,
                <Row key={`right${at}`} line={right} number={right?.after} />,
              ]
            : [<Row key={at} line={left} number={left?.after ?? left?.before} whole={whole} />],
        )}
    </div>
  );
});

export function Lines({ lines, split, whole }: Options & { lines: readonly Line[] }): ReactNode {
  const rows = useMemo(
    () => (split ? sideBySide(lines) : lines.map((line): Pair => [line, undefined])),
    [lines, split],
  );
  const [all, setAll] = useState(whole);
  const [drawn, setDrawn] = useState({ rows, blocks: 1 });
  const wanted = Math.ceil(Math.min(rows.length, all ? Infinity : FIRST_LINES) / BLOCK);
  // An approval's lines are made anew at each render, and must not start over.
  const blocks = Math.min(wanted, drawn.rows === rows || whole ? drawn.blocks : 1);
  useEffect(() => {
    if (blocks >= wanted) return undefined;
    const timer = setTimeout(() => setDrawn({ rows, blocks: blocks + 1 }));
    return () => clearTimeout(timer);
  }, [rows, blocks, wanted]);
  return (
    <>
      {Array.from({ length: blocks }, (_, at) => (
        <Block key={at} rows={rows} start={at * BLOCK} split={split} whole={whole} />
      ))}
      {!all && rows.length > FIRST_LINES && (
        <Button tone="quiet" onClick={() => setAll(true)}>
          Show {count(rows.length - FIRST_LINES, "more line")}
        </Button>
      )}
    </>
  );
}
