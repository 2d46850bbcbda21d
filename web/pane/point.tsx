import { type ReactNode, useState } from "react";
import type { Point } from "../../src/api/views.js";
import { BranchDialog, type Branching } from "../conversation/branch-dialog.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Button, Tabs } from "../ui/controls.js";
import { DiffView } from "../ui/diff.js";
import { Icon } from "../ui/icon.js";
import { Await } from "../ui/states.js";
import { FileOrListing } from "./files.js";
import { ShellState } from "./shell.js";

const VIEWS = ["Its diff", "Its files", "Its shell"] as const;

interface Props {
  session: string;
  point: Point;
}

function DiffAt({ session, point: { seq, parent, kind } }: Props): ReactNode {
  const { client } = useWorkspace();
  // A rewind hangs from its target, but what it changed is the files of just before it.
  const sides = { from: kind === "rewind" ? seq - 1 : (parent ?? seq), to: seq };
  return (
    <Await loaded={useLoad(`${session} ${seq}`, () => client.compare(session, sides))}>
      {(diff) => (
        <>
          {diff.files.length === 0 && <p className="muted">No file changed here.</p>}
          <DiffView diff={diff} load={(path) => client.compare(session, { ...sides, path })} />
        </>
      )}
    </Await>
  );
}

function FilesAt({ session, point: { seq } }: Props): ReactNode {
  const [path, setPath] = useState("");
  const view = useLoad(`${session} ${seq} ${path}`, (client) => client.fileAt(session, { at: seq, path }));
  const up = (): void => setPath(path.split("/").slice(0, -1).join("/"));
  return (
    <>
      <div className="row">
        <Button tone="quiet" aria-disabled={path === ""} onClick={up}>
          <Icon name="back" /> Up
        </Button>
        <code className="clip">/{path}</code>
      </div>
      <Await loaded={view}>{(found) => <FileOrListing view={found} path={path} onOpen={setPath} />}</Await>
    </>
  );
}

function ShellAt({ session, point: { seq } }: Props): ReactNode {
  const state = useLoad(`${session} ${seq}`, (client) => client.state(session, seq));
  return (
    <div className="stack">
      <Await loaded={state}>{(shell) => <ShellState shell={shell} withServices />}</Await>
    </div>
  );
}

export function PointView(props: Props): ReactNode {
  const { session, point } = props;
  const [view, setView] = useState<(typeof VIEWS)[number]>("Its diff");
  const [branching, setBranching] = useState<Branching>();
  return (
    <div className="card stack diff point-view">
      <div className="row wrap">
        <Button onClick={() => setBranching({ kind: "rewind", at: point.seq })}>
          <Icon name="rewind" /> Go back here
        </Button>
        <Button onClick={() => setBranching({ kind: "fork", at: point.seq })}>
          <Icon name="fork" /> Branch from here
        </Button>
      </div>
      <Tabs label="This point" tabs={VIEWS} current={view} onChange={setView}>
        {view === "Its diff" && <DiffAt {...props} />}
        {view === "Its files" && <FilesAt {...props} />}
        {view === "Its shell" && <ShellAt {...props} />}
      </Tabs>
      {branching && <BranchDialog session={session} {...branching} onClose={() => setBranching(undefined)} />}
    </div>
  );
}
