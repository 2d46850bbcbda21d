import { type ReactNode, useState } from "react";
import { go } from "../state/navigation.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Dialog, field } from "../ui/dialog.js";
import { DiffView } from "../ui/diff.js";
import { count } from "../ui/format.js";
import { Await } from "../ui/states.js";
import { toast } from "../ui/toast.js";

export interface Branching {
  kind: "fork" | "rewind";
  at: number;
}

interface Props {
  session: string;
  at: number;
  onClose(): void;
}

const SCOPES = [
  ["all", "Conversation and files"],
  ["conversation", "Conversation only"],
  ["files", "Files only"],
] as const;

function FilePreview({ session, at, verb }: { session: string; at: number; verb: string }): ReactNode {
  const { client } = useWorkspace();
  return (
    <Await loaded={useLoad(`${session} ${at}`, () => client.diff(session, { to: at }))}>
      {(diff) => (
        <>
          <h3 className="label">
            {diff.files.length === 0 ? "No file" : count(diff.files.length, "file")} would {verb}
          </h3>
          <DiffView diff={diff} />
        </>
      )}
    </Await>
  );
}

function ForkDialog({ session, at, onClose }: Props): ReactNode {
  const { client, list } = useWorkspace();
  const fork = async (form: FormData): Promise<void> => {
    const made = await client.fork(session, { at, name: field(form, "name") || undefined });
    list.note(made);
    go({ session: made.id });
  };
  return (
    <Dialog title="Fork from here" action="Fork" wide onSubmit={fork} onClose={onClose}>
      <p>A new session gets its own copy of the conversation, files and shell as they were after this step.</p>
      <label className="field">
        Name (optional)
        <input name="name" autoComplete="off" />
      </label>
      <FilePreview session={session} at={at} verb="differ in the fork" />
    </Dialog>
  );
}

function RewindDialog({ session, at, onClose }: Props): ReactNode {
  const { client } = useWorkspace();
  const [scope, setScope] = useState<(typeof SCOPES)[number][0]>("all");
  const rewind = async (): Promise<void> => {
    const { undo, notes } = (await client.rewind(session, { to: at, scope })).rewind;
    toast({ text: ["Rewound.", ...notes].join(" "), undo: () => client.rewind(session, { to: undo, scope }) });
  };
  return (
    <Dialog title="Rewind to here" action="Rewind" wide onSubmit={rewind} onClose={onClose}>
      <p>The session goes back to just after this step. Nothing is deleted, and you can undo it.</p>
      <fieldset className="row wrap" aria-label="What to rewind">
        {SCOPES.map(([value, label]) => (
          <label key={value} className="row choice">
            <input type="radio" name="scope" checked={scope === value} onChange={() => setScope(value)} /> {label}
          </label>
        ))}
      </fieldset>
      {scope === "conversation" ? (
        <h3 className="label">No file would change</h3>
      ) : (
        <FilePreview session={session} at={at} verb="change" />
      )}
    </Dialog>
  );
}

export function BranchDialog({ kind, ...props }: Props & Branching): ReactNode {
  return kind === "fork" ? <ForkDialog {...props} /> : <RewindDialog {...props} />;
}
