import { type ReactNode, useDeferredValue } from "react";
import type { Letter } from "../state/outbox.js";
import { useWorkspace } from "../state/workspace.js";
import { Button } from "../ui/controls.js";
import { Spinner } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { Reasoning } from "./message.js";

/** The reply that is being written. Drawing it gives way to typing. */
export function Preview({ text, reasoning }: { text: string; reasoning: string }): ReactNode {
  const drawn = useDeferredValue(text);
  if (text === "" && reasoning === "") return null;
  return (
    <article className="message assistant" aria-label="Agent" aria-busy="true">
      {reasoning !== "" && <Reasoning text={reasoning} />}
      {text !== "" && <Markdown text={text.startsWith(drawn) ? drawn : text} />}
    </article>
  );
}

export function Activity({ text = "Working" }: { text?: string }): ReactNode {
  return (
    <p className="row activity">
      <Spinner /> {text}
    </p>
  );
}

export function Unsent({ letter, onEdit }: { letter: Letter; onEdit(): void }): ReactNode {
  const { outbox } = useWorkspace();
  const { message, error } = letter;
  return (
    <article className="message user unsent" aria-label="You">
      <p className="bubble">{message.text || message.attachments?.map(({ name }) => name).join(", ")}</p>
      {error === undefined ? (
        <p className="caption">Sending…</p>
      ) : (
        <div className="caption failed" role="alert">
          <p>Not sent. {error}</p>
          <Button onClick={() => outbox.retry(letter)}>Try again</Button>
          <Button onClick={onEdit}>Edit</Button>
        </div>
      )}
    </article>
  );
}
