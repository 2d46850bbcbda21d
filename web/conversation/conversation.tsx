import { type ReactNode, useEffect, useState } from "react";
import type { NewMessage, UpdateSession } from "../../src/api/requests.js";
import type { Session } from "../../src/client/index.js";
import { isHosted } from "../../src/session/format/hosted.js";
import { isForOwner } from "../../src/session/format/pending.js";
import { ApplyDialog } from "../branching/apply-dialog.js";
import { type Draft, restoreDraft } from "../state/drafts.js";
import type { Feed } from "../state/feed.js";
import { go, panes, sought } from "../state/navigation.js";
import type { Letter } from "../state/outbox.js";
import { useStore } from "../state/store.js";
import { useWorkspace } from "../state/workspace.js";
import { TopBar } from "../top-bar.js";
import { Button, IconButton, Link } from "../ui/controls.js";
import { titleOf } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { Empty, Loading, Problem } from "../ui/states.js";
import { Status } from "../ui/status.js";
import { attempt } from "../ui/toast.js";
import { BranchDialog, type Branching } from "./branch-dialog.js";
import { RunningContext } from "./call.js";
import { Composer } from "./composer.js";
import { MessageView } from "./message.js";
import { Meter } from "./meter.js";
import { ModePicker } from "./mode-picker.js";
import { ModelPicker } from "./model-picker.js";
import { PendingCards } from "./pending.js";
import { Scroller } from "./scroller.js";
import { Todos } from "./todos.js";
import { Activity, Preview, Unsent } from "./under-way.js";

const RETRY: NewMessage = { text: "The user pressed Retry. Go on from where the last run failed.", automated: true };

interface ConversationProps {
  id: string;
  feed: Feed;
  session: Session | undefined;
  /** Its first message is on its way, and it does not exist yet. */
  unborn: boolean;
  onRetry(): void;
}

function Heading({ session, feed, unborn }: Omit<ConversationProps, "id" | "onRetry">): ReactNode {
  const open = useStore(panes).file !== null;
  // Measuring a full context takes the gateway a moment, so the messages go first.
  const loaded = useStore(feed).session !== undefined;
  if (!session) return <TopBar title={unborn ? "New session" : "Session"} />;
  return (
    <TopBar title={titleOf(session)} status={<Status session={session} />}>
      {loaded && <Meter session={session} />}
      <IconButton
        icon="pane"
        label="Files and changes"
        aria-pressed={open}
        onClick={() => go({ file: open ? null : "" })}
      />
    </TopBar>
  );
}

function Pickers({ session, feed }: { session: Session; feed: Feed }): ReactNode {
  const { client } = useWorkspace();
  const update = async (changes: UpdateSession): Promise<void> => feed.note(await client.update(session.id, changes));
  return (
    <>
      {isHosted(session) ? (
        <span className="clip muted hosted">{session.agent}</span>
      ) : (
        <ModelPicker value={session.model} onChange={(model) => update({ model })} />
      )}
      <ModePicker value={session.approve} onChange={(approve) => attempt(() => update({ approve }))} />
    </>
  );
}

/** The message that a search result led to. A new object for each visit, so that opening it again returns there. */
function useFound(id: string, feed: Feed, loaded: boolean): { seq: number } | undefined {
  const wanted = useStore(sought);
  const [found, setFound] = useState<{ seq: number }>();
  useEffect(() => {
    if (!loaded || wanted?.session !== id) return;
    sought.set(null);
    attempt(async () => setFound({ seq: await feed.reach(wanted.seq) }));
  }, [id, feed, loaded, wanted]);
  return found;
}

export function Conversation({ id, feed, session, unborn, onRetry }: ConversationProps): ReactNode {
  const { client, outbox, memory } = useWorkspace();
  const state = useStore(feed);
  const { messages, older, head, error } = state;
  const letters = useStore(outbox).filter((letter) => letter.session === id && (letter.seq ?? Infinity) > head);
  const [branching, setBranching] = useState<Branching>();
  const [applying, setApplying] = useState(false);
  const [sent, setSent] = useState(0);
  const found = useFound(id, feed, state.session !== undefined);
  const running = session?.status === "running";
  const asked = session?.pending.find(isForOwner);

  const send = (message: NewMessage, files?: Draft["files"]): void => {
    outbox.post(id, message, files);
    setSent(sent + 1);
  };
  const stop = (): void => attempt(async () => feed.note(await client.cancel(id, { hold: true })));
  const edit = ({ key, message, files, create }: Letter): void => {
    restoreDraft(memory, create ? null : id, message.text, files);
    if (create) {
      memory.write("directory", create.cwd ?? "");
      go({ session: null }, "replace");
    }
    outbox.takeBack(key);
  };
  const view = (queued: boolean): ReactNode =>
    messages
      .filter((message) => (message.queued ?? false) === queued)
      .map((message) => <MessageView key={message.seq} session={id} message={message} onBranch={setBranching} />);

  return (
    <>
      <Heading session={session} feed={feed} unborn={unborn} />
      <Scroller older={older} loadOlder={() => feed.loadOlder()} sent={sent} found={found}>
        {!state.session && !error && letters.length === 0 && <Loading />}
        {state.session && messages.length + letters.length === 0 && (
          <Empty icon="pencil" title="Nothing has been said yet" />
        )}
        <RunningContext value={feed}>{view(false)}</RunningContext>
        <Preview {...state.preview} />
        {running && state.session && <Activity session={state.session} preview={state.preview} />}
        {state.session?.status === "failed" && !state.session.spawnedBy && letters.length === 0 && (
          <Button onClick={() => send(RETRY)}>Retry</Button>
        )}
        {state.session && <PendingCards session={state.session} onSettled={(next) => feed.note(next)} />}
        {view(true)}
        {letters.map((letter) => (
          <Unsent key={letter.key} letter={letter} onEdit={() => edit(letter)} />
        ))}
        {error && <Problem text={error} onRetry={onRetry} />}
      </Scroller>
      <div className="column dock">
        {session && <Todos todos={session.todos} />}
        {session?.spawnedBy ? (
          <p className="card row">
            <span className="grow muted">This is a sub-agent. It takes its instructions from its parent.</span>
            <Link className="button" to={{ session: session.spawnedBy }}>
              <Icon name="back" /> Back to the parent
            </Link>
          </p>
        ) : (
          <Composer
            session={id}
            running={running}
            asked={asked}
            onSend={send}
            onCommand={({ run }) => attempt(() => run({ client, session: id, previewApply: () => setApplying(true) }))}
            onStop={running || session?.status === "waiting" ? stop : undefined}
          >
            {session && <Pickers session={session} feed={feed} />}
          </Composer>
        )}
      </div>
      {applying && session && <ApplyDialog fork={session} onClose={() => setApplying(false)} />}
      {branching && <BranchDialog session={id} {...branching} onClose={() => setBranching(undefined)} />}
    </>
  );
}
