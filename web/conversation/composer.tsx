import { type KeyboardEvent, type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";
import type { NewAttachment, NewMessage } from "../../src/api/requests.js";
import { draftFiles, draftOf, saveDraft } from "../state/memory.js";
import { useWorkspace } from "../state/workspace.js";
import { Button, IconButton } from "../ui/controls.js";
import { Icon } from "../ui/icon.js";
import { attempt } from "../ui/toast.js";
import { Commands, pageCommand, useCommands } from "./commands.js";

/** The gateway's own limit is a setting, and it names that when it refuses. This only keeps the tab alive. */
const LARGEST_FILE = 200e6;

function readAttachment(file: File): Promise<NewAttachment> {
  return new Promise((resolve, reject) => {
    if (file.size > LARGEST_FILE) throw new Error(`${file.name} is too large to attach.`);
    const reader = new FileReader();
    reader.onerror = (): void => reject(new Error(`${file.name} could not be read.`));
    reader.onload = (): void => {
      const data = String(reader.result).split(",")[1] ?? "";
      resolve({ name: file.name || "pasted", mediaType: file.type || "application/octet-stream", data });
    };
    reader.readAsDataURL(file);
  });
}

interface ComposerProps {
  session: string | null;
  /** Where a new session would work. */
  cwd?: string;
  /** Shows Steer and Queue in place of Send. */
  running?: boolean;
  placeholder?: string;
  onSend(message: NewMessage): void;
  onStop?: () => void;
  /** Pickers, beside the attach button. */
  children?: ReactNode;
}

export function Composer({ session, cwd, running, placeholder, onSend, onStop, children }: ComposerProps): ReactNode {
  const [text, setText] = useState(() => draftOf(session));
  const [files, setFiles] = useState(draftFiles.get(session) ?? []);
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const { client } = useWorkspace();
  const offers = useCommands(text, session, cwd);
  const touch = matchMedia("(pointer: coarse)").matches;
  const empty = text.trim() === "" && files.length === 0;

  useEffect(() => {
    if (!touch) box.current?.focus();
    box.current?.setSelectionRange(box.current.value.length, box.current.value.length);
  }, [touch]);
  useLayoutEffect(() => {
    const style = box.current?.style;
    style?.removeProperty("height");
    if (text !== "") style?.setProperty("height", `${box.current?.scrollHeight}px`);
  }, [text]);

  const keep = (next: readonly NewAttachment[]): void => {
    setFiles(next);
    draftFiles.set(session, next);
  };
  const write = (next: string): void => {
    setText(next);
    saveDraft(session, next);
  };
  const attach = (chosen: FileList | null): void =>
    attempt(async () => {
      const added = await Promise.all(Array.from(chosen ?? [], readAttachment));
      keep([...(draftFiles.get(session) ?? []), ...added]);
    });
  const send = (delivery: "queue" | "steer"): void => {
    if (empty) return;
    write("");
    const command = pageCommand(text);
    if (command && session !== null) {
      attempt(() => command.run(client, session));
      return;
    }
    keep([]);
    onSend({ text, delivery, ...(files.length > 0 && { attachments: [...files] }) });
    box.current?.focus();
  };
  const complete = (name: string): void => {
    write(`/${name} `);
    box.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Tab" && !event.shiftKey && offers[0]) {
      event.preventDefault();
      complete(offers[0].name);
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
      <Commands offers={offers} onChoose={complete} />
      {files.length > 0 && (
        <ul className="attachments">
          {files.map((file, at) => (
            <li key={at} className="chip">
              <Icon name="file" />
              <span className="clip">{file.name}</span>
              <IconButton icon="close" label={`Remove ${file.name}`} onClick={() => keep(files.toSpliced(at, 1))} />
            </li>
          ))}
        </ul>
      )}
      <textarea
        ref={box}
        rows={1}
        aria-label="Message"
        placeholder={placeholder ?? (running ? "Steer the run, or queue what comes next" : "Message the agent")}
        value={text}
        onChange={({ target }) => write(target.value)}
        onKeyDown={onKeyDown}
        onPaste={({ clipboardData }) => clipboardData.types.includes("text/plain") || attach(clipboardData.files)}
      />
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
            <>
              <Button title="The agent reads it after its current step (Ctrl+Enter)" onClick={() => send("steer")}>
                Steer
              </Button>
              <Button tone="primary" title="It runs when this run ends (Enter)" onClick={() => send("queue")}>
                Queue
              </Button>
            </>
          )}
          {onStop && <IconButton className="round" icon="stop" label="Stop" onClick={onStop} />}
          {!running && (
            <IconButton
              className="round send"
              icon="send"
              label="Send"
              disabled={empty}
              onClick={() => send("queue")}
            />
          )}
        </div>
      </div>
    </form>
  );
}
