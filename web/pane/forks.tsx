import { type ReactNode, useState } from "react";
import type { Session } from "../../src/client/index.js";
import { groupsOf } from "../rail/groups.js";
import { useStore } from "../state/store.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Button, Link } from "../ui/controls.js";
import { Dialog } from "../ui/dialog.js";
import { DiffView } from "../ui/diff.js";
import { count, dollars, titleOf } from "../ui/format.js";
import { Markdown } from "../ui/markdown.js";
import { Await, Empty } from "../ui/states.js";
import { Status } from "../ui/status.js";
import { toast } from "../ui/toast.js";
import { Totals } from "./changes.js";

/** Everything that shares a first ancestor with it. */
function relativesOf(session: Session, all: readonly Session[]): Session[] {
  const rows = groupsOf([session, ...all.filter(({ id }) => id !== session.id)])[0]?.rows ?? [];
  const end = rows.findIndex(({ depth }, at) => at > 0 && depth === 0);
  const family = rows.slice(0, end < 0 ? undefined : end).map((row) => row.session);
  // Forks of a deleted parent are still each other's siblings.
  const siblings = all.filter(({ parent }) => parent && parent.id === session.parent?.id);
  return [...new Set([...siblings, ...family])].filter(({ id }) => id !== session.id);
}

function Side({ session, onApplied }: { session: Session; onApplied(): void }): ReactNode {
  const { client } = useWorkspace();
  const { id, head } = session;
  const changes = useLoad(id, () => client.diff(id), head);
  const page = useLoad(id, () => client.messages(id, { limit: 10 }), head).value;
  const [applying, setApplying] = useState(false);
  const apply = async (): Promise<void> => {
    const { files, directory } = await client.apply(id);
    toast({ text: files.length > 0 ? `Applied ${count(files.length, "file")} to ${directory}.` : "Nothing to apply." });
    onApplied();
  };
  return (
    <section className="card side" aria-label={titleOf(session)}>
      <h2 className="clip">
        <Link to={{ session: id }}>{titleOf(session)}</Link>
      </h2>
      <p className="row-meta">
        <Status session={session} /> · {dollars(session.usage.cost)}
      </p>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      <div className="last-word" tabIndex={0}>
        <Markdown text={page?.messages.findLast(({ role, text }) => role === "assistant" && text)?.text ?? ""} />
      </div>
      {changes.value && <Totals diff={changes.value} />}
      {session.parent ? (
        <Button onClick={() => setApplying(true)}>Apply…</Button>
      ) : (
        <p className="note">The original</p>
      )}
      {applying && (
        <Dialog title="Apply this fork" action="Apply" wide onSubmit={apply} onClose={() => setApplying(false)}>
          <p>
            The changes of <strong>{titleOf(session)}</strong> are merged into the directory that it was forked from. If
            any file conflicts, nothing changes.
          </p>
          <Await loaded={changes}>{(diff) => <DiffView diff={diff} />}</Await>
        </Dialog>
      )}
    </section>
  );
}

function Comparison({ left, right }: { left: Session; right: Session }): ReactNode {
  const { client } = useWorkspace();
  const diff = useLoad(right.id, () => client.diff(left.id, { with: right.id }), `${left.head} ${right.head}`);
  return (
    <>
      <div className="sides">
        <Side session={left} onApplied={diff.reload} />
        <Side key={right.id} session={right} onApplied={diff.reload} />
      </div>
      <Await loaded={diff}>
        {(value) =>
          value.files.length > 0 ? (
            <DiffView diff={value} split />
          ) : (
            <Empty icon="done" title="Their files are the same" />
          )
        }
      </Await>
    </>
  );
}

export function Forks({ session }: { session: Session }): ReactNode {
  const { client, list } = useWorkspace();
  const { sessions = [] } = useStore(list);
  // Relatives may be older than the pages in the rail.
  const all = useLoad("all", () => client.list({ limit: 1000 }), sessions.length);
  const [chosen, setChosen] = useState<string>();
  return (
    <div className="stack pane-body">
      <Await loaded={all}>
        {(page) => {
          const live = page.sessions.map((old) => sessions.find(({ id }) => id === old.id) ?? old);
          const relatives = relativesOf(session, live);
          const other = relatives.find(({ id }) => id === chosen) ?? relatives[0];
          if (!other) {
            return (
              <Empty icon="fork" title="No forks to compare">
                <p>Choose “Fork from here” on any step to try another approach.</p>
              </Empty>
            );
          }
          return (
            <>
              <label className="row">
                <span className="muted">Compare with</span>
                <select className="grow" value={other.id} onChange={({ target }) => setChosen(target.value)}>
                  {relatives.map((relative) => (
                    <option key={relative.id} value={relative.id}>
                      {titleOf(relative)}
                    </option>
                  ))}
                </select>
              </label>
              <Comparison left={session} right={other} />
            </>
          );
        }}
      </Await>
    </div>
  );
}
