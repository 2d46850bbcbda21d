import type { ReactNode } from "react";
import type { Diff } from "../../src/api/workspace-views.js";
import type { Session } from "../../src/client/index.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { DiffView, Tally } from "../ui/diff.js";
import { count } from "../ui/format.js";
import { Await, Empty } from "../ui/states.js";

export function Totals({ diff: { files } }: { diff: Diff }): ReactNode {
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

export function Changes({ session: { id, head } }: { session: Session }): ReactNode {
  const { client } = useWorkspace();
  return (
    <div className="stack pane-body">
      <Await loaded={useLoad(id, () => client.diff(id), head)}>
        {(diff) =>
          diff.files.length === 0 ? (
            <Empty icon="done" title="No changes">
              <p>The files are as they were when the session began.</p>
            </Empty>
          ) : (
            <>
              <Totals diff={diff} />
              <DiffView diff={diff} />
            </>
          )
        }
      </Await>
    </div>
  );
}
