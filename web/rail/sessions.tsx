import { type ReactNode, useEffect, useRef, useState } from "react";
import type { Session } from "../../src/client/index.js";
import { searchWanted } from "../state/navigation.js";
import { useStore } from "../state/store.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Button } from "../ui/controls.js";
import { baseName } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { Await, Empty, Loading, Problem } from "../ui/states.js";
import { groupsOf } from "./groups.js";
import { SessionRow } from "./session-row.js";

const TYPING_MS = 200;

interface PageProps {
  text: string;
  cursor?: string;
  /** The sessions on the pages before it. One that is updated meanwhile can move between pages. */
  shown?: readonly string[];
}

/** One page of results, and after it the next once that is asked for. */
function Results({ text, cursor, shown = [] }: PageProps): ReactNode {
  const { list, deletions } = useWorkspace();
  const { sessions = [] } = useStore(list);
  const revision = `${sessions.length} ${useStore(deletions)}`;
  const found = useLoad(`${cursor} ${text}`, (client) => client.searchSessions({ q: text, cursor }), revision);
  const [more, setMore] = useState(false);
  const live = (session: Session): Session => sessions.find(({ id }) => id === session.id) ?? session;
  return (
    <Await loaded={found}>
      {({ results, next }) => (
        <>
          {results.length + shown.length === 0 && <Empty icon="search" title="Nothing matches" />}
          <ul aria-label="Search results">
            {results
              .filter(({ session }) => !shown.includes(session.id))
              .map(({ session, hit }) => (
                <SessionRow key={session.id} session={live(session)} hit={hit} query={text} />
              ))}
          </ul>
          {next !== null && !more && (
            <Button tone="quiet" onClick={() => setMore(true)}>
              Show more results
            </Button>
          )}
          {next !== null && more && (
            <Results text={text} cursor={next} shown={[...shown, ...results.map(({ session }) => session.id)]} />
          )}
        </>
      )}
    </Await>
  );
}

function Groups(): ReactNode {
  const { list } = useWorkspace();
  const { sessions, next, error } = useStore(list);
  const problem = error && <Problem text={error} onRetry={() => list.reload()} />;
  if (!sessions) return problem || <Loading />;
  return (
    <>
      {sessions.length === 0 && (
        <Empty icon="moon" title="No sessions yet">
          <p>Send a message to start one.</p>
        </Empty>
      )}
      {groupsOf(sessions).map(({ id, root, rows }) => (
        <section key={id}>
          <h2 className="label clip" title={root || undefined}>
            {root ? baseName(root) : "No project"}
          </h2>
          <ul>
            {rows.map((row) => (
              <SessionRow key={row.session.id} {...row} />
            ))}
          </ul>
        </section>
      ))}
      {problem}
      {next !== null && (
        <Button tone="quiet" onClick={() => list.more()}>
          Show older sessions
        </Button>
      )}
    </>
  );
}

export function Sessions(): ReactNode {
  const [typed, setTyped] = useState("");
  const [text, setText] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setText(typed.trim()), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  const box = useRef<HTMLInputElement>(null);
  const wanted = useStore(searchWanted);
  useEffect(() => {
    if (!wanted) return;
    // A drawer takes the focus as it opens, which is after this effect.
    queueMicrotask(() => {
      box.current?.focus();
      box.current?.select();
      searchWanted.set(false);
    });
  }, [wanted]);
  return (
    <>
      <div className="search">
        <Icon name="search" />
        <input
          ref={box}
          type="search"
          aria-keyshortcuts="Control+K Meta+K"
          title="Search (Ctrl+K or ⌘K)"
          aria-label="Search sessions"
          placeholder="Search"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
      </div>
      {text === "" ? <Groups /> : <Results key={text} text={text} />}
    </>
  );
}
