import { type ReactNode, useId, useState } from "react";
import type { CreateSession, NewMessage } from "../../src/api/requests.js";
import logo from "../icon.svg";
import type { Draft } from "../state/drafts.js";
import { uuid } from "../state/ids.js";
import { go } from "../state/navigation.js";
import { useStore } from "../state/store.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { TopBar } from "../top-bar.js";
import { Button, Link, Picker } from "../ui/controls.js";
import { Icon } from "../ui/icon.js";
import { Composer } from "./composer.js";
import { ModePicker } from "./mode-picker.js";
import { ModelPicker } from "./model-picker.js";

const EXAMPLE = "$ echo 'Hello from Perdure' > hello.txt\n$ cat hello.txt";

function Advice({ text, onExample }: { text: string; onExample(): void }): ReactNode {
  // Each odd part is the name of a variable, with its value if it has one.
  const parts = text.split(/(\b[A-Z]+_[A-Z_]+(?:=[\w/]+)?)/);
  return (
    <section className="card advice">
      <h3>No model is connected</h3>
      <p className="muted">
        {parts.map((part, at) => (at % 2 === 1 ? <code key={part}>{part}</code> : part))} Then start the gateway again.
      </p>
      <Button onClick={onExample}>
        <Icon name="play" /> Try an offline example
      </Button>
    </section>
  );
}

export function NewSession(): ReactNode {
  const { outbox, list, memory, me } = useWorkspace();
  const models = useLoad("models", (client) => client.models()).value;
  const [model, setModel] = useState<string>();
  const agents = useLoad("agents", (client) => client.agents()).value ?? [];
  const agentOptions = agents.map(({ name, description }) => [name, name, description] as const);
  const [agent, setAgent] = useState<string>();
  const [approve, setApprove] = useState<CreateSession["approve"]>();
  const directory = useStore(memory.text("directory"));
  const roots = new Set(useStore(list).sessions?.flatMap(({ project }) => project?.root ?? []));
  const stranded = useStore(outbox).find(({ create, error }) => create && error !== undefined);
  const listId = useId();
  const hosted = (agents.find(({ name }) => name === agent) ?? agents[0])?.hosted;

  const start = (
    message: NewMessage,
    files: Draft["files"],
    options: CreateSession = { agent, model, approve, cwd: directory.trim() || undefined },
  ): void => {
    const id = `session-${uuid()}`;
    outbox.post(id, message, files, options);
    memory.write("directory", "");
    memory.remember(id);
    go({ session: id }, "replace");
  };
  return (
    <main>
      <TopBar title="New session" />
      <div className="welcome">
        <div className="column">
          <img src={logo} alt="" width={40} height={40} />
          <h2>What shall we work on?</h2>
          <p className="muted">Close the tab whenever you like. The session carries on, and waits for you here.</p>
          <Composer session={null} cwd={directory.trim() || undefined} onSend={start}>
            {agents.length > 1 && <Picker label="Agent" value={agent} options={agentOptions} onChange={setAgent} />}
            {models && !hosted && (
              <ModelPicker value={model ?? models.default} onChange={async (next) => setModel(next)} />
            )}
            <ModePicker value={approve} onChange={setApprove} />
          </Composer>
          {me.owner === "admin" && (
            <label className="row muted directory">
              <Icon name="folder" /> Directory
              <input
                list={listId}
                placeholder="A new, empty one. Or type a path"
                spellCheck={false}
                value={directory}
                onChange={({ target }) => memory.write("directory", target.value)}
              />
            </label>
          )}
          <datalist id={listId}>
            {[...roots].map((root) => (
              <option key={root} value={root} />
            ))}
          </datalist>
          {stranded && (
            <p className="problem">
              <Link to={{ session: stranded.session }}>An earlier first message was not sent</Link>
            </p>
          )}
          {models?.advice && !hosted && (
            <Advice text={models.advice} onExample={() => start({ text: EXAMPLE }, [], { agent, model: "offline" })} />
          )}
        </div>
      </div>
    </main>
  );
}
