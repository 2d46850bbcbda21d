import { type ReactNode, useDeferredValue, useMemo } from "react";
import { describeOutage } from "../../src/api/outage.js";
import { elapsedText } from "../../src/api/progress.js";
import type { Session } from "../../src/client/index.js";
import type { FeedState } from "../state/feed.js";
import type { Letter } from "../state/outbox.js";
import { useTick } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Button } from "../ui/controls.js";
import { Spinner } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { Reasoning } from "./message.js";

/** The reply that is being written. Drawing it gives way to typing. */
export function Preview({ text, reasoning }: FeedState["preview"]): ReactNode {
  const drawn = useDeferredValue(text);
  if (text === "" && reasoning === "") return null;
  return (
    <article className="message assistant" aria-label="Agent" aria-busy="true">
      {reasoning !== "" && <Reasoning text={reasoning} />}
      {text !== "" && <Markdown text={text.startsWith(drawn) ? drawn : text} />}
    </article>
  );
}

const DOING = {
  model: "Working",
  calls: "Working",
  command: "Running a command",
  compacting: "Compacting",
  stopping: "Stopping",
};
const SILENCE_MS = 20_000;
const CHOICES = "It goes on by itself, even if you close the tab. You can also choose another model, or stop.";

/** What the run is doing, from the session's state, so that it reads the same after a reload. */
export function Activity({ session, preview }: { session: Session; preview: FeedState["preview"] }): ReactNode {
  const { activity, outage, fallback, model, updatedAt, error } = session;
  const { kind = "model", failure } = activity ?? {};
  const written = preview.text.length + preview.reasoning.length;
  const heardAt = useMemo(() => (written > 0 ? Date.now() : Date.parse(updatedAt)), [written, updatedAt]);
  useTick(1000);
  const silence = Date.now() - heardAt;
  const trouble =
    kind === "model" &&
    ((outage && Date.parse(outage.retryAt) > Date.now() && describeOutage(outage)) ||
      (silence > SILENCE_MS && `Nothing has come from ${fallback ?? model} for ${elapsedText(silence)}.`) ||
      (failure && `${failure} Trying again now.`));
  return (
    <div className="muted activity">
      <p className="row">
        <Spinner /> {error ?? (trouble || DOING[kind])}
      </p>
      {trouble && !error && <p>{CHOICES}</p>}
    </div>
  );
}

export function Unsent({ letter, onEdit }: { letter: Letter; onEdit(): void }): ReactNode {
  const { outbox } = useWorkspace();
  const { message, files, error } = letter;
  return (
    <article className="message user unsent" aria-label="You">
      <p className="bubble">{message.text || files?.map(({ name }) => name).join(", ")}</p>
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
