import { type ReactNode, useId, useState } from "react";
import { MOST_WAYS, tryWays } from "../../src/api/ways.js";
import type { Session } from "../../src/client/index.js";
import { useStore } from "../state/store.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Button } from "../ui/controls.js";
import { Dialog, field } from "../ui/dialog.js";

type Props = { session: Session; onStarted(): void; onClose(): void };

export function WaysDialog({ session, onStarted, onClose }: Props): ReactNode {
  const { client, list, memory } = useWorkspace();
  const models = useLoad("models", () => client.models()).value?.models ?? [];
  const agents = useLoad("agents", () => client.agents()).value ?? [];
  const [numbers, setNumbers] = useState([1, 2]);
  const key = `ways.${session.id}`;
  const text = useStore(memory.text(key));
  const modelList = useId();
  const start = async (form: FormData): Promise<void> => {
    if (text.trim() === "") throw new Error("Write the message to send to each fork.");
    const ways = numbers.map((way) => ({
      model: field(form, `model${way}`) || undefined,
      agent: field(form, `agent${way}`) || undefined,
    }));
    for (const { fork } of await tryWays(client, session.id, text, ways)) list.note(fork);
    memory.write(key, "");
    onStarted();
  };
  return (
    <Dialog title="Try it several ways" action={`Try ${numbers.length} ways`} onSubmit={start} onClose={onClose}>
      <p>
        Each way is a fork with its own copy of the files. This session's files stay as they are until you apply one.
      </p>
      <label className="field">
        Task
        <textarea rows={3} required value={text} onChange={({ target }) => memory.write(key, target.value)} />
      </label>
      {numbers.map((way) => (
        <div key={way} className="row">
          <span className="label way-number">Way {way}</span>
          <input
            className="grow"
            name={`model${way}`}
            aria-label={`Model of way ${way}`}
            placeholder={session.model}
            list={modelList}
            spellCheck={false}
            autoComplete="off"
          />
          {agents.length > 1 && (
            <select name={`agent${way}`} aria-label={`Agent of way ${way}`}>
              <option value="">Same agent</option>
              {agents.map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          )}
        </div>
      ))}
      <datalist id={modelList}>
        {models.map((model) => (
          <option key={model} value={model} />
        ))}
      </datalist>
      <div className="row">
        <Button disabled={numbers.length === MOST_WAYS} onClick={() => setNumbers([...numbers, numbers.length + 1])}>
          Add a way
        </Button>
        <Button disabled={numbers.length === 2} onClick={() => setNumbers(numbers.slice(0, -1))}>
          Remove the last
        </Button>
      </div>
    </Dialog>
  );
}
