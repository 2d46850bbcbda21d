import { type KeyboardEvent, type ReactNode, useEffect, useLayoutEffect, useRef } from "react";
import { planIn } from "../../src/api/modes.js";
import type { NewMessage } from "../../src/api/requests.js";
import type { Pending } from "../../src/session/format/state.js";
import { type Draft, NO_DRAFT, saveDraft, useDraft } from "../state/drafts.js";
import { useWorkspace } from "../state/workspace.js";
import { Button, IconButton } from "../ui/controls.js";
import { type PageCommand, pageCommand } from "./commands.js";
import { DraftFiles, useAttach } from "./draft-files.js";
import { Offers, useOffers } from "./offers.js";

const PROMPTS = { question: "Type your answer", approval: "Deny it, and say what to do instead", event: undefined };

function promptFor(asked: Pending): string | undefined {
  return planIn(asked) === undefined ? PROMPTS[asked.kind] : "Say what to change in the plan";
}

interface ComposerProps {
  session: string | null;
  /** Where a new session would work. */
  cwd?: string;
  /** Shows Steer, and Queue in place of Send. */
  running?: boolean;
  /** What a message that is begun now would settle. */
  asked?: Pending;
  onSend(message: NewMessage, files: Draft["files"]): void;
  onStop?: () => void;
  onCommand?: (command: PageCommand) => void;
  /** Pickers, beside the attach button. */
  children?: ReactNode;
}

export function Composer({
  session,
  cwd,
  running,
  asked,
  onSend,
  onStop,
  onCommand,
  children,
}: ComposerProps): ReactNode {
  const { memory } = useWorkspace();
  const { text, files, answers } = useDraft(memory, session);
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const offers = useOffers(text, session, cwd);
  const touch = matchMedia("(pointer: coarse)").matches;
  const empty = text.trim() === "" && files.length === 0;
  const followsUp = asked !== undefined && !empty && answers !== asked.id;

  useEffect(() => {
    if (!touch) box.current?.focus();
    box.current?.setSelectionRange(box.current.value.length, box.current.value.length);
  }, [touch]);
  useLayoutEffect(() => {
    const style = box.current?.style;
    style?.removeProperty("height");
    if (text !== "") style?.setProperty("height", `${box.current?.scrollHeight}px`);
  }, [text]);

  // A message is an answer only to what was on screen when it was begun.
  const begin = (): void => saveDraft(memory, session, empty ? { answers: asked?.id ?? null } : {});
  const write = (next: string): void => {
    begin();
    saveDraft(memory, session, { text: next });
  };
  const attach = useAttach(session, begin);
  const send = (delivery: "queue" | "steer"): void => {
    if (empty) return;
    const command = pageCommand(text);
    if (command && onCommand) {
      write("");
      onCommand(command);
      return;
    }
    saveDraft(memory, session, NO_DRAFT);
    onSend({ text, delivery, answers }, files);
    box.current?.focus();
  };
  const complete = (next: string): void => {
    write(next);
    box.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const [first] = offers.offers;
    if (event.key === "Tab" && !event.shiftKey && first) {
      event.preventDefault();
      complete(first.text);
    }
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || touch) return;
    event.preventDefault();
    send(running && (event.ctrlKey || event.metaKey) ? "steer" : "queue");
  };
  return (
    <form
      className="composer"
      aria-label="Write a message"
      onDragOver={(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
      onDrop={(event) => {
        if (event.dataTransfer.files.length === 0) return;
        event.preventDefault();
        attach(event.dataTransfer.files);
      }}
    >
      <Offers {...offers} onChoose={complete} />
      <DraftFiles session={session} files={files} />
      <textarea
        ref={box}
        rows={1}
        aria-label="Message"
        placeholder={
          (asked && promptFor(asked)) ?? (running ? "Steer the run, or queue what comes next" : "Message the agent")
        }
        value={text}
        onChange={({ target }) => write(target.value)}
        onKeyDown={onKeyDown}
        onPaste={({ clipboardData }) => clipboardData.types.includes("text/plain") || attach(clipboardData.files)}
      />
      {followsUp && (
        <p className="caption follows-up" role="status">
          This will be queued. It does not answer the {asked.kind} above.
        </p>
      )}
      <div className="row composer-tools">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            attach(target.files);
            target.value = "";
          }}
        />
        <IconButton icon="attach" label="Attach files" onClick={() => picker.current?.click()} />
        {children}
        <div className="sending">
          {running && !empty && (
            <Button title="The agent reads it after its current step (Ctrl+Enter)" onClick={() => send("steer")}>
              Steer
            </Button>
          )}
          {/* Stop and Send each keep a place of their own, so a run's start or end never swaps them. */}
          {onStop && <IconButton className="round" icon="stop" label="Stop" onClick={onStop} />}
          <IconButton
            className="round send"
            icon="send"
            label={running || followsUp ? "Queue" : "Send"}
            disabled={empty}
            onClick={() => send("queue")}
          />
        </div>
      </div>
    </form>
  );
}
