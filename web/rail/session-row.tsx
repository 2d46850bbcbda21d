import { memo, type ReactNode } from "react";
import { age } from "../../src/base/duration.js";
import type { Session } from "../../src/client/index.js";
import { go, panes, sought } from "../state/navigation.js";
import { useStore } from "../state/store.js";
import { useTick } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Link } from "../ui/controls.js";
import { DialogButton, Field, field } from "../ui/dialog.js";
import { titleOf } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { Marked } from "../ui/marked.js";
import { Status } from "../ui/status.js";

const INDENT_PX = 14;

interface RowProps {
  session: Session;
  depth?: number;
  hit?: { seq: number; snippet: string };
  /** The search that found it. */
  query?: string;
}

export const SessionRow = memo(function SessionRow({ session, depth = 0, hit, query = "" }: RowProps): ReactNode {
  const workspace = useWorkspace();
  const current = useStore(panes).session === session.id;
  useTick(60_000);
  const title = titleOf(session);
  const rename = async (form: FormData): Promise<void> =>
    workspace.list.note(await workspace.client.update(session.id, { name: field(form, "name") || null }));
  const remove = async (): Promise<void> => {
    await workspace.client.delete(session.id);
    workspace.deleted(session.id);
    if (panes.get().session === session.id) go({ session: null }, "replace");
  };
  return (
    <li className="session-row" style={{ marginLeft: Math.min(depth, 3) * INDENT_PX }}>
      <Link
        to={{ session: session.id }}
        onOpen={hit && (() => sought.set({ session: session.id, seq: hit.seq }))}
        aria-current={current ? "page" : undefined}
      >
        <span className="row row-title">
          {session.parent && <Icon name="fork" />}
          <span className="clip">
            <Marked text={title} query={query} />
          </span>
        </span>
        {hit && (
          <span className="prompt meta snippet">
            <Marked text={hit.snippet} query={query} />
          </span>
        )}
        <span className="meta">
          <Status session={session} /> · <time dateTime={session.updatedAt}>{age(session.updatedAt)}</time>
        </span>
      </Link>
      <span className="row-actions">
        <DialogButton icon="pencil" label={`Rename ${title}`} title="Rename session" action="Rename" onSubmit={rename}>
          <Field
            label="Name"
            name="name"
            defaultValue={session.name ?? ""}
            placeholder={session.title}
            autoComplete="off"
          />
        </DialogButton>
        <DialogButton
          icon="trash"
          label={`Delete ${title}`}
          title="Delete this session?"
          action="Delete"
          danger
          onSubmit={remove}
        >
          <p>
            <strong>{title}</strong> stops, and its conversation, schedules and any files that Perdure keeps for it are
            removed for good. Its forks and your own directories stay.
          </p>
        </DialogButton>
      </span>
    </li>
  );
});
