import type { ReactNode } from "react";
import type { Conflict } from "../../src/api/comparison.js";
import { CONFLICT_ADVICE, CONFLICTS } from "../../src/api/comparison-words.js";
import type { Session } from "../../src/client/index.js";
import { useWorkspace } from "../state/workspace.js";
import { Button } from "../ui/controls.js";
import { Dialog } from "../ui/dialog.js";
import { DiffView, FilePath, type LoadFile } from "../ui/diff.js";
import { count, titleOf } from "../ui/format.js";
import { Await } from "../ui/states.js";
import { Terms } from "../ui/terms.js";
import { toast } from "../ui/toast.js";
import { usePreview } from "./use-preview.js";

function side(name: string, text: string): [string, ReactNode] {
  return [name, <pre key={name}>{text.trimEnd() || "(nothing)"}</pre>];
}

function Competing({ conflict: { path, reason, places } }: { conflict: Conflict }): ReactNode {
  return (
    <div className="boxed conflict">
      <p className="row wrap">
        <FilePath path={path} /> <span className="muted">{CONFLICTS[reason]}</span>
      </p>
      {places.map(({ line, target, fork }, at) => (
        <Terms key={at} terms={[side(`In the target, line ${line}`, target), side("In the fork", fork)]} />
      ))}
    </div>
  );
}

export function ApplyDialog({ fork, onClose }: { fork: Session; onClose(): void }): ReactNode {
  const { client } = useWorkspace();
  const { preview, confirm } = usePreview(fork.id, () => client.previewApply(fork.id));
  const apply = async (): Promise<void> => {
    const { files, directory } = await confirm((expect) => client.apply(fork.id, { expect }));
    toast({ text: files.length > 0 ? `Applied ${count(files.length, "file")} to ${directory}.` : "Nothing to apply." });
  };
  const load: LoadFile = (path) => client.previewApply(fork.id, { path });
  const action = preview.value?.conflicts.length ? undefined : "Apply";
  return (
    <Dialog title="Apply this fork" action={action} wide loading={!preview.value} onSubmit={apply} onClose={onClose}>
      <Await loaded={preview}>
        {({ directory, conflicts, files, leftOut }) => (
          <>
            <p>
              The changes of <strong>{titleOf(fork)}</strong> are merged into <code>{directory}</code>.
            </p>
            {conflicts.length > 0 && (
              <>
                <div className="row wrap caution">
                  <p className="grow">
                    Nothing can be applied, because of {count(conflicts.length, "conflict")}. {CONFLICT_ADVICE}
                  </p>
                  <Button onClick={preview.reload}>Check again</Button>
                </div>
                {conflicts.map((conflict) => (
                  <Competing key={conflict.path} conflict={conflict} />
                ))}
              </>
            )}
            <h3 className="label" hidden={files.length === 0 && conflicts.length > 0}>
              {files.length === 0 ? "No file" : count(files.length, "file")} would{" "}
              {conflicts.length > 0 ? "merge cleanly" : "change"}
            </h3>
            <DiffView diff={{ files, leftOut }} load={load} leftOut="Not brought over" />
          </>
        )}
      </Await>
    </Dialog>
  );
}
