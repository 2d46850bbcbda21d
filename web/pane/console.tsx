import { type ReactNode, type SyntheticEvent, useState } from "react";
import { elapsedText } from "../../src/api/progress.js";
import { messageOf } from "../../src/base/errors.js";
import type { Session } from "../../src/client/index.js";
import { EXEC, type Feed } from "../state/feed.js";
import { useStore } from "../state/store.js";
import { useWorkspace } from "../state/workspace.js";
import { Output } from "../ui/code.js";
import { AS_TYPED, Button } from "../ui/controls.js";
import { Spinner } from "../ui/icon.js";
import { Problem } from "../ui/states.js";
import { attempt } from "../ui/toast.js";

const COMMANDS_SHOWN = 10;

/** Runs commands in the session's shell. What it shows comes from the log, so other tabs and a reload show it too. */
export function Console({ session: { id, status }, feed }: { session: Session; feed: Feed }): ReactNode {
  const { client, memory } = useWorkspace();
  const { messages, progress } = useStore(feed);
  const key = `command.${id}`;
  const command = useStore(memory.text(key));
  const [sent, setSent] = useState<string>();
  const [error, setError] = useState<string>();
  const past = messages.filter(({ about }) => about === "exec").slice(-COMMANDS_SHOWN);
  const live = progress[EXEC];
  const running = sent !== undefined || live !== undefined;

  const run = (event: SyntheticEvent): void => {
    event.preventDefault();
    if (running || command.trim() === "") return;
    setSent(command);
    setError(undefined);
    const clear = (): unknown => memory.text(key).get() === command && memory.write(key, "");
    client
      .exec(id, { command })
      .then(clear, (failure: unknown) => setError(messageOf(failure)))
      .finally(() => setSent(undefined));
  };
  return (
    <section className="stack diff" aria-label="Commands">
      {(past.length > 0 || running) && (
        <div className="boxed log console">
          {running && <Output text={`${sent === undefined ? "" : `$ ${sent}\n`}${live?.output ?? ""}`} />}
          {past.toReversed().map(({ seq, text }) => (
            <Output key={seq} text={text} />
          ))}
        </div>
      )}
      <form className="row" onSubmit={run}>
        <input
          className="grow command"
          aria-label="Command"
          placeholder="Run a command"
          value={command}
          onChange={({ target }) => memory.write(key, target.value)}
          {...AS_TYPED}
        />
        <Button type="submit" aria-disabled={running}>
          Run
        </Button>
      </form>
      {running && (
        <p className="row muted">
          <Spinner /> Running {live && `for ${elapsedText(live.elapsedMs)}`}
          <Button disabled={status !== "running"} onClick={() => attempt(() => client.cancel(id))}>
            Stop the command
          </Button>
        </p>
      )}
      {error && <Problem text={error} />}
    </section>
  );
}
