import { memo, type ReactNode } from "react";
import type { Message } from "../../src/client/index.js";
import { useWorkspace } from "../state/workspace.js";
import { Output } from "../ui/code.js";
import { CopyButton, Fold, IconButton } from "../ui/controls.js";
import { when } from "../ui/format.js";
import { Icon, type IconName } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { attempt } from "../ui/toast.js";
import { Attachments } from "./attachments.js";
import type { Branching } from "./branch-dialog.js";
import { CallView } from "./call.js";
import { Queued } from "./queued.js";

const AUTHORS = { user: "You", assistant: "Agent", notice: "Notice", summary: "Summary" };
const SOURCES = { schedule: "Schedule", job: "Job", webhook: "Webhook", agent: "Parent agent", program: "Program" };
const MARKS: Partial<Record<string, IconName>> = { recovered: "rewind", cleared: "close", cancelled: "stop" };

interface MessageProps {
  session: string;
  message: Message;
  onBranch(branching: Branching): void;
}

export function Reasoning({ text }: { text: string }): ReactNode {
  return (
    <Fold className="reasoning" summary="Reasoning">
      <Markdown text={text} />
    </Fold>
  );
}

function Mark({ icon, text }: { icon: IconName; text: string }): ReactNode {
  return (
    <p className="row muted mark">
      <Icon name={icon} /> {text}
    </p>
  );
}

function Notice({ message: { about, source, text } }: { message: Message }): ReactNode {
  const mark = about && MARKS[about];
  if (mark) return <Mark icon={mark} text={text} />;
  if (about === "exec") return <Output text={text} />;
  if (about) {
    return (
      <div className="problem">
        <Icon name="alert" />
        <p>{text}</p>
      </div>
    );
  }
  const from = source && source.kind !== "person" && [SOURCES[source.kind], source.name].filter(Boolean).join(" · ");
  return (
    <div className="aside">
      {from && <span className="label">{from}</span>}
      <p className="plain">{text}</p>
    </div>
  );
}

function Body({ session, message }: Omit<MessageProps, "onBranch">): ReactNode {
  const { role, text, reasoning, calls, source } = message;
  if (role === "notice") return <Notice message={message} />;
  if (role === "summary") {
    return (
      <Fold className="compacted" summary="Compacted here. The agent goes on from this summary">
        <Markdown text={text} />
      </Fold>
    );
  }
  if (role === "user") {
    return (
      <>
        {source?.name && <span className="caption">{source.name}</span>}
        {text !== "" && <p className="bubble">{text}</p>}
      </>
    );
  }
  return (
    <>
      {reasoning && <Reasoning text={reasoning} />}
      {text !== "" && <Markdown text={text} />}
      {calls && (
        <div className="boxed">
          {calls.map((call) => (
            <CallView key={call.id} session={session} call={call} />
          ))}
        </div>
      )}
    </>
  );
}

function Actions({ session, message, onBranch }: MessageProps): ReactNode {
  const { client } = useWorkspace();
  const { seq, end, at, role, text, pinned = false, model } = message;
  const spoken = text !== "" && (role === "user" || role === "assistant");
  return (
    <div className="actions">
      <time className="meta" dateTime={at} title={[when(at), model].filter(Boolean).join(" · ")}>
        {new Date(at).toLocaleTimeString(undefined, { timeStyle: "short" })}
      </time>
      {spoken && <CopyButton text={text} label="Copy" />}
      {spoken && (
        <IconButton
          icon="pin"
          label={pinned ? "Unpin" : "Pin"}
          onClick={() => attempt(() => client.pin(session, seq, !pinned))}
        />
      )}
      <IconButton icon="fork" label="Fork from here" onClick={() => onBranch({ kind: "fork", at: end })} />
      <IconButton icon="rewind" label="Rewind to here" onClick={() => onBranch({ kind: "rewind", at: end })} />
    </div>
  );
}

export const MessageView = memo(function MessageView(props: MessageProps): ReactNode {
  const { session, message } = props;
  const { seq, role, attachments, woke, queued, pinned } = message;
  return (
    <>
      {woke && <Mark icon="moon" text="Slept, and woke here" />}
      {/* A tap gives it the focus, which shows its actions where nothing can hover. */}
      <article
        className={`message ${role}${queued ? " unsent" : ""}`}
        data-seq={seq}
        aria-label={AUTHORS[role]}
        tabIndex={-1}
      >
        <Body session={session} message={message} />
        {attachments && <Attachments session={session} seq={seq} files={attachments} />}
        {pinned && (
          <p className="caption pinned">
            <Icon name="pin" /> Pinned: kept through compaction
          </p>
        )}
        {queued ? <Queued session={session} message={message} /> : <Actions {...props} />}
      </article>
    </>
  );
});
