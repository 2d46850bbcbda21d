import { type ReactNode, useState } from "react";
import type { RewindPreview } from "../../src/api/comparison.js";
import { codeOf } from "../../src/base/errors.js";
import type { Client } from "../../src/client/index.js";
import { panes } from "../state/navigation.js";
import { Store, useStore } from "../state/store.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Dialog } from "../ui/dialog.js";
import { DiffView, type LoadFile } from "../ui/diff.js";
import { count, titleOf } from "../ui/format.js";
import { Await } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { usePreview } from "./use-preview.js";

const SCOPES = [
  ["all", "Conversation and files"],
  ["conversation", "Conversation only"],
  ["files", "Files only"],
] as const;
const TURNS_NAMED = 5;

interface Target {
  session: string;
  at: number;
  scope?: (typeof SCOPES)[number][0];
}

/** An Undo that needs a preview. It outlives the session's view, as its toast does. */
const undoing = new Store<(Target & { client: Client }) | null>(null);

/** Undo acts at once only in the same session, and while it takes back nothing but the rewind. */
function offerUndo(client: Client, target: Target, notes: readonly string[]): void {
  const { session, at: to, scope } = target;
  const asLeft = client.previewRewind(session, { to, scope }).catch(() => undefined);
  const undo = async (): Promise<void> => {
    const expect = (await asLeft)?.stamp;
    const ask = (): void => undoing.set({ ...target, client });
    if (expect === undefined || panes.get().session !== session) return ask();
    await client.rewind(session, { to, scope, expect }).catch((error: unknown) => {
      if (codeOf(error) !== "conflict") throw error;
      ask();
    });
  };
  void asLeft.then(() => toast({ text: ["Rewound. The Timeline keeps the way back.", ...notes].join(" "), undo }));
}

function Effects({ preview, load }: { preview: RewindPreview; load: LoadFile }): ReactNode {
  const { files, leaving, handEdited } = preview;
  return (
    <>
      {leaving.length > 0 && (
        <div className="leaving">
          <h3 className="label">{count(leaving.length, "turn")} would leave the conversation</h3>
          <ul>
            {leaving.length > TURNS_NAMED && (
              <li className="muted">{count(leaving.length - TURNS_NAMED, "earlier turn")}</li>
            )}
            {leaving.slice(-TURNS_NAMED).map(({ seq, label }) => (
              <li key={seq} className="clip">
                {label}
              </li>
            ))}
          </ul>
        </div>
      )}
      {handEdited.length > 0 && (
        <p className="caution">
          This takes back edits made by hand in {handEdited.slice(0, TURNS_NAMED).join(", ")}
          {handEdited.length > TURNS_NAMED && ` and ${count(handEdited.length - TURNS_NAMED, "more file")}`}. They are
          kept in the Timeline.
        </p>
      )}
      <h3 className="label">{files.length === 0 ? "No file" : count(files.length, "file")} would change</h3>
      <DiffView diff={preview} load={load} handEdited={handEdited} leftOut="Left as they are" />
    </>
  );
}

type Props = Target & { title?: string; onClose(): void };

export function RewindDialog({ session, at: to, scope: given, title = "Rewind to here", onClose }: Props): ReactNode {
  const { client } = useWorkspace();
  const [scope, setScope] = useState(given ?? "all");
  const named = useLoad(session, () => client.get(session)).value;
  const { preview, confirm } = usePreview(`${session} ${to} ${scope}`, () =>
    client.previewRewind(session, { to, scope }),
  );
  const rewind = async (): Promise<void> => {
    const { undo, notes } = (await confirm((expect) => client.rewind(session, { to, scope, expect }))).rewind;
    offerUndo(client, { session, at: undo, scope }, notes);
  };
  return (
    <Dialog title={title} action="Rewind" wide loading={!preview.value} onSubmit={rewind} onClose={onClose}>
      <p>
        <strong>{named ? titleOf(named) : "The session"}</strong> goes back. Nothing is deleted, and the Timeline leads
        here again.
      </p>
      <fieldset className="row wrap" aria-label="What to rewind">
        {SCOPES.map(([value, label]) => (
          <label key={value} className="row choice">
            <input type="radio" name="scope" checked={scope === value} onChange={() => setScope(value)} /> {label}
          </label>
        ))}
      </fieldset>
      <Await loaded={preview}>
        {(value) => <Effects preview={value} load={(path) => client.previewRewind(session, { to, scope, path })} />}
      </Await>
    </Dialog>
  );
}

export function UndoDialog(): ReactNode {
  const target = useStore(undoing);
  const { client } = useWorkspace();
  if (target?.client !== client) return null;
  return <RewindDialog {...target} title="Undo the rewind" onClose={() => undoing.set(null)} />;
}
