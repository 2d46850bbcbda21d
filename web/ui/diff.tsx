import { type ReactNode, useMemo, useState } from "react";
import type { Diff } from "../../src/api/workspace-views.js";
import { Button, Fold } from "./controls.js";
import { count } from "./format.js";
import { filesOfPatch, type Line, sideBySide } from "./patch.js";

const FIRST_LINES = 400;
const FIRST_FILES = 200;
const SIGNS = { same: " ", added: "+", removed: "−", gap: "⋯" };

function Row({ line, number }: { line: Line | undefined; number: number | undefined }): ReactNode {
  return (
    <div className={`line ${line?.kind ?? "blank"}`}>
      {(number !== undefined || line?.kind === "gap") && <span className="number">{number}</span>}
      <span className="sign">{line && SIGNS[line.kind]}</span>
      <span className="text">{line?.text}</span>
    </div>
  );
}

export function Lines({
  lines,
  split,
  whole,
}: {
  lines: readonly Line[];
  split?: boolean;
  whole?: boolean;
}): ReactNode {
  const [limit, setLimit] = useState(whole ? Infinity : FIRST_LINES);
  const shown = lines.slice(0, limit);
  return (
    <>
      <div className={split ? "lines split" : "lines"}>
        {split
          ? sideBySide(shown).flatMap(([left, right], at) => [
              <Row key={`left${at}`} line={left} number={left?.before} />,
              <Row key={`right${at}`} line={right} number={right?.after} />,
            ])
          : shown.map((line, at) => <Row key={at} line={line} number={line.after ?? line.before} />)}
      </div>
      {lines.length > limit && (
        <Button tone="quiet" onClick={() => setLimit(Infinity)}>
          Show {count(lines.length - limit, "more line")}
        </Button>
      )}
    </>
  );
}

export function Tally({ added, removed }: { added: number; removed: number }): ReactNode {
  return (
    <span className="tally">
      {added > 0 && <span className="added">+{added}</span>}
      {removed > 0 && <span className="removed">−{removed}</span>}
    </span>
  );
}

export function DiffView({ diff, split }: { diff: Diff; split?: boolean }): ReactNode {
  const patches = useMemo(() => filesOfPatch(diff.patch), [diff.patch]);
  const [limit, setLimit] = useState(FIRST_FILES);
  return (
    <div className="stack diff">
      {diff.files.slice(0, limit).map(({ path, status, additions, deletions, binary }, at) => {
        const lines = patches[at];
        const summary = (
          <>
            <code className="clip">{path}</code>
            {status !== "modified" && <span className="tag">{status}</span>}
            <Tally added={additions} removed={deletions} />
          </>
        );
        const why = !lines ? "The diff was cut off before this file." : binary ? "A binary file." : "No line differs.";
        return (
          <Fold key={path} className="boxed" startOpen={diff.files.length <= 8} summary={summary}>
            {lines?.length ? <Lines lines={lines} split={split} /> : <p className="note">{why}</p>}
          </Fold>
        );
      })}
      {diff.files.length > limit && (
        <Button onClick={() => setLimit(limit + FIRST_FILES)}>Show more of {count(diff.files.length, "file")}</Button>
      )}
      {diff.truncated && <p className="note">The diff is too long to show in full.</p>}
    </div>
  );
}
