import type { ReactNode } from "react";
import type { Call } from "../../src/api/views.js";
import { useWorkspace } from "../state/workspace.js";
import { Output } from "../ui/code.js";
import { Button, Fold, Link } from "../ui/controls.js";
import { Tally } from "../ui/diff.js";
import { Icon } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { attempt } from "../ui/toast.js";
import { Arguments, useDisplay } from "./arguments.js";
import { Attachments, download } from "./attachments.js";

/** The argument that says most about a call, in order of preference. */
const SUBJECTS = ["command", "pattern", "path", "url", "query", "question", "prompt", "name", "action"];
const OUTCOMES = { pending: "Pending", error: "Failed", denied: "Denied", interrupted: "Interrupted" };

export function CallView({ session, call }: { session: string; call: Call }): ReactNode {
  const { client } = useWorkspace();
  const { name, args, status, output, seq, child, media, truncated } = call;
  const { edit, file, label = name, todos, subject: given } = useDisplay(name, args);
  const subject = todos ? output : (given ?? SUBJECTS.map((key) => args[key]).find((arg) => typeof arg === "string"));
  const lines = (kind: string): number => edit?.filter((line) => line.kind === kind).length ?? 0;
  const summary = (
    <>
      <span className="clip tool">{label}</span>
      <code className="clip">{subject?.slice(0, 300)}</code>
      {edit && <Tally added={lines("added")} removed={lines("removed")} />}
      {status === "ok" ? <Icon name="check" /> : <span className={`tag ${status}`}>{OUTCOMES[status]}</span>}
    </>
  );
  return (
    <Fold className="call" summary={summary}>
      <Arguments tool={name} args={args} />
      {output !== "" && (child ? <Markdown text={output} /> : <Output text={output} />)}
      {media && seq !== undefined && <Attachments session={session} seq={seq} files={media} />}
      {(child || file || truncated) && (
        <div className="row call-links">
          {child && <Link to={{ session: child }}>Open the sub-agent</Link>}
          {file && <Link to={{ file }}>Open the file</Link>}
          {truncated && seq !== undefined && (
            <Button tone="quiet" onClick={() => attempt(() => download(client, session, seq))}>
              Download the whole output
            </Button>
          )}
        </div>
      )}
    </Fold>
  );
}
