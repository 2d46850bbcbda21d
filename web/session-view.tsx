import { type ReactNode, useEffect, useState } from "react";
import { Conversation } from "./conversation/conversation.js";
import { SecondPane } from "./pane/second-pane.js";
import { forget } from "./state/drafts.js";
import { Feed } from "./state/feed.js";
import { go, panes, returningTo } from "./state/navigation.js";
import { useStore } from "./state/store.js";
import { useLoad } from "./state/use-load.js";
import { useWorkspace } from "./state/workspace.js";
import { TopBar } from "./top-bar.js";
import { Link } from "./ui/controls.js";
import { Empty, Loading, Problem } from "./ui/states.js";
import { useMedia } from "./ui/use-media.js";

function Gone(): ReactNode {
  return (
    <main>
      <TopBar title="Session not found" />
      <Empty icon="search" title="This session does not exist">
        <p>It was deleted, or it belongs to someone else.</p>
        <Link className="button" to={{ session: null }}>
          Start a new session
        </Link>
      </Empty>
    </main>
  );
}

/** Asks the gateway about a name or the remembered id, and then puts the id in the address. */
export function FindSession({ reference, remembered }: { reference: string; remembered?: boolean }): ReactNode {
  const { memory } = useWorkspace();
  const { value, error, missing, reload } = useLoad(reference, (client) => client.get(reference));
  useEffect(() => {
    if (value) go({ session: value.id }, "replace");
    else if (missing && remembered) {
      forget(memory, reference);
      returningTo.set(null);
    }
  }, [value, missing, remembered, reference, memory]);
  if (missing && !remembered) return <Gone />;
  return (
    <main>
      <TopBar title="Opening your session" />
      <div className="column">{error && !missing ? <Problem text={error} onRetry={reload} /> : <Loading />}</div>
    </main>
  );
}

export function SessionView({ id }: { id: string }): ReactNode {
  const workspace = useWorkspace();
  const [feed] = useState(() => new Feed(workspace, id));
  const [tries, setTries] = useState(0);
  const { session, gone, error } = useStore(feed);
  const { file } = useStore(panes);
  const unborn = useStore(workspace.outbox).some((letter) => letter.session === id && letter.create);
  const listed = useStore(workspace.list).sessions?.find((other) => other.id === id);
  const onePane = useMedia("(max-width: 800px)");
  const found = session !== undefined;

  useEffect(() => {
    const lifetime = new AbortController();
    if (!unborn) feed.start(lifetime.signal);
    return () => lifetime.abort();
  }, [feed, unborn, tries]);
  useEffect(() => {
    if (error === undefined) return undefined;
    return workspace.returns.subscribe(() => setTries((count) => count + 1));
  }, [workspace, error]);
  // Falling asleep adds no entry to the log, so only the list hears of it.
  useEffect(() => listed && feed.note(listed), [feed, listed]);
  useEffect(() => {
    if (found) workspace.memory.remember(id);
  }, [workspace, found, id]);

  if (gone) return <Gone />;
  const shown = session ?? listed;
  const paneOpen = file !== null && shown !== undefined;
  return (
    <>
      <main inert={paneOpen && onePane}>
        <Conversation id={id} feed={feed} session={shown} unborn={unborn} onRetry={() => setTries(tries + 1)} />
      </main>
      {paneOpen && <SecondPane session={shown} feed={feed} file={file} />}
    </>
  );
}
