import { type ReactNode, useState } from "react";
import type { ChangedFile, Comparison } from "../../src/api/comparison.js";
import { LEFT_OUT } from "../../src/api/comparison-words.js";
import { useLoad } from "../state/use-load.js";
import { Button, Fold } from "./controls.js";
import { count } from "./format.js";
import { Lines } from "./lines.js";
import { filesOfPatch, type Line } from "./patch.js";
import { Await } from "./states.js";

const FIRST_FILES = 200;
const MOST_LEFT_OUT = 20;
/** With more files, or more lines in one, a diff waits until it is opened. */
const OPEN = { files: 8, lines: 2000 };

/** Asks for one file of the same comparison. */
export type LoadFile = (path: string) => Promise<Comparison>;

export function Tally({ added, removed }: { added: number; removed: number }): ReactNode {
  return (
    <span className="tally">
      {added > 0 && <span className="added">+{added}</span>}
      {removed > 0 && <span className="removed">−{removed}</span>}
    </span>
  );
}

export function Totals({ diff: { files } }: { diff: Comparison }): ReactNode {
  return (
    <p className="row">
      <span className="muted">{count(files.length, "file")} changed</span>
      <Tally
        added={files.reduce((sum, file) => sum + file.additions, 0)}
        removed={files.reduce((sum, file) => sum + file.deletions, 0)}
      />
    </p>
  );
}

/** Where there is no room, the folder gives way and the name stays. */
export function FilePath({ path }: { path: string }): ReactNode {
  const cut = path.lastIndexOf("/");
  return (
    <code className="grow path" title={path}>
      {cut > 0 && <span className="clip muted">{path.slice(0, cut)}</span>}
      <span className="clip name">{path.slice(Math.max(cut, 0))}</span>
    </code>
  );
}

// Each request looks at the whole workspace, and one after another they share that work.
let queue: Promise<unknown> = Promise.resolve();
function inTurn<T>(work: () => Promise<T>): Promise<T> {
  const result = queue.then(work);
  queue = result.catch(() => undefined);
  return result;
}

function Patch({ file, load, split }: { file: ChangedFile; load: LoadFile; split?: boolean }): ReactNode {
  const read = async (): Promise<{ lines: Line[]; truncated: boolean }> => {
    const { patch, truncated } = await inTurn(() => load(file.path));
    return { lines: filesOfPatch(patch).flat(), truncated };
  };
  return (
    <Await loaded={useLoad(file.path, read, file.version)}>
      {({ lines, truncated }) => (
        <>
          <Lines lines={lines} split={split} />
          {truncated && <p className="note">This file's diff is too long to show in full.</p>}
          {!truncated && lines.length === 0 && (
            <p className="note">{file.binary ? "A binary file." : "No line differs."}</p>
          )}
        </>
      )}
    </Await>
  );
}

function LeftOutFiles({ files, title }: { files: Comparison["leftOut"]; title: string }): ReactNode {
  if (files.length === 0) return null;
  return (
    <div className="left-out">
      <p className="label">{title}</p>
      <ul>
        {files.slice(0, MOST_LEFT_OUT).map(({ path, reason }) => (
          <li key={path} className="row wrap">
            <FilePath path={path} />
            <span className="muted">{LEFT_OUT[reason]}</span>
          </li>
        ))}
        {files.length > MOST_LEFT_OUT && (
          <li className="muted">and {count(files.length - MOST_LEFT_OUT, "more file")}</li>
        )}
      </ul>
    </div>
  );
}

interface DiffProps {
  diff: Pick<Comparison, "files" | "leftOut">;
  load: LoadFile;
  split?: boolean;
  /** The heading of the files that are left out. */
  leftOut?: string;
  handEdited?: readonly string[];
}

export function DiffView({ diff, load, split, leftOut = "Not compared", handEdited }: DiffProps): ReactNode {
  const [limit, setLimit] = useState(FIRST_FILES);
  return (
    <div className="stack diff">
      {diff.files.slice(0, limit).map((file) => {
        const { path, from, status, additions, deletions } = file;
        const summary = (
          <>
            <FilePath path={path} />
            {handEdited?.includes(path) && <span className="tag warning">edited by hand</span>}
            {status !== "modified" && <span className="tag">{status}</span>}
            <Tally added={additions} removed={deletions} />
          </>
        );
        const startOpen = diff.files.length <= OPEN.files && additions + deletions <= OPEN.lines;
        return (
          <Fold key={path} className="boxed" startOpen={startOpen} summary={summary}>
            {from !== undefined && <p className="note">Renamed from {from}</p>}
            <Patch file={file} load={load} split={split} />
          </Fold>
        );
      })}
      {diff.files.length > limit && (
        <Button onClick={() => setLimit(limit + FIRST_FILES)}>Show more of {count(diff.files.length, "file")}</Button>
      )}
      <LeftOutFiles files={diff.leftOut} title={leftOut} />
    </div>
  );
}
