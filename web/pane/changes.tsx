import type { ReactNode } from "react";
import type { Session } from "../../src/client/index.js";
import { useWorkspace } from "../state/workspace.js";
import { DiffView, Totals } from "../ui/diff.js";
import { Await, Empty } from "../ui/states.js";
import { useFiles } from "./use-files.js";

export function Changes({ session: { id, head } }: { session: Session }): ReactNode {
  const { client } = useWorkspace();
  return (
    <div className="stack pane-body">
      <Await loaded={useFiles(id, () => client.compare(id), head)}>
        {(diff) =>
          diff.files.length + diff.leftOut.length === 0 ? (
            <Empty icon="done" title="No changes">
              <p>The files are as they were when the session began.</p>
            </Empty>
          ) : (
            <>
              {diff.files.length > 0 && <Totals diff={diff} />}
              <DiffView diff={diff} load={(path) => client.compare(id, { path })} />
            </>
          )
        }
      </Await>
    </div>
  );
}
