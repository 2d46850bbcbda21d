import type { ReactNode } from "react";
import { RewindDialog } from "../branching/rewind-dialog.js";
import { go } from "../state/navigation.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Dialog, Field, field } from "../ui/dialog.js";
import { DiffView } from "../ui/diff.js";
import { count } from "../ui/format.js";
import { Await } from "../ui/states.js";

export interface Branching {
  kind: "fork" | "rewind";
  at: number;
}

interface Props {
  session: string;
  at: number;
  onClose(): void;
}

function ForkDialog({ session, at, onClose }: Props): ReactNode {
  const { client, list } = useWorkspace();
  const since = useLoad(`${session} ${at}`, () => client.compare(session, { from: at }));
  const fork = async (form: FormData): Promise<void> => {
    const made = await client.fork(session, { at, name: field(form, "name") || undefined });
    list.note(made);
    go({ session: made.id });
  };
  return (
    <Dialog title="Fork from here" action="Fork" wide onSubmit={fork} onClose={onClose}>
      <p>A new session gets its own copy of the conversation, files and shell as they were after this step.</p>
      <Field label="Name (optional)" name="name" autoComplete="off" />
      <Await loaded={since}>
        {(diff) => (
          <>
            <h3 className="label">
              {diff.files.length === 0
                ? "No file has changed since"
                : `The fork will not have the later changes to ${count(diff.files.length, "file")}`}
            </h3>
            <DiffView diff={diff} load={(path) => client.compare(session, { from: at, path })} />
          </>
        )}
      </Await>
    </Dialog>
  );
}

export function BranchDialog({ kind, ...props }: Props & Branching): ReactNode {
  return kind === "fork" ? <ForkDialog {...props} /> : <RewindDialog {...props} />;
}
