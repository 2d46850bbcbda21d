import { type ReactNode, useState } from "react";
import type { Session } from "../../src/client/index.js";
import { isHosted } from "../../src/session/format/hosted.js";
import { ApplyDialog } from "../branching/apply-dialog.js";
import { WaysDialog } from "../branching/ways-dialog.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Button, Link } from "../ui/controls.js";
import { DiffView, Totals } from "../ui/diff.js";
import { count, dollars, titleOf, when } from "../ui/format.js";
import { Markdown } from "../ui/markdown.js";
import { Await, Empty } from "../ui/states.js";
import { Status } from "../ui/status.js";
import { attempt } from "../ui/toast.js";
import { useFiles } from "./use-files.js";
import { useRelatives } from "./use-relatives.js";

/** With `way`, it is one of several forks of one moment, and shows its own diff. */
function Side({ session, way }: { session: Session; way?: number }): ReactNode {
  const { client } = useWorkspace();
  const { id, head, status } = session;
  const changes = useFiles(id, () => client.compare(id), head);
  const page = useLoad(id, () => client.messages(id, { limit: 10 }), head).value;
  const [applying, setApplying] = useState(false);
  const title = way === undefined || session.name ? titleOf(session) : `Way ${way}`;
  const own = page?.messages.filter(({ seq }) => way === undefined || seq > (session.parent?.at ?? 0));
  return (
    <section className="card side" aria-label={title}>
      <h2 className="clip">
        <Link to={{ session: id }}>{title}</Link>
      </h2>
      <p className="meta">
        <Status session={session} /> · {dollars(session.usage.cost)}
      </p>
      <p className="meta clip" title={session.model}>
        {[session.agent, !isHosted(session) && session.model].filter(Boolean).join(" · ")}
      </p>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      <div className="last-word" tabIndex={0}>
        <Markdown text={session.error ?? own?.findLast(({ role, text }) => role === "assistant" && text)?.text ?? ""} />
      </div>
      {changes.value && <Totals diff={changes.value} />}
      {status === "waiting" && (
        <Link className="button" to={{ session: id, file: null }}>
          Open it to answer
        </Link>
      )}
      {status === "running" && (
        <Button tone="quiet" onClick={() => attempt(() => client.cancel(id, { hold: true }))}>
          Stop this one
        </Button>
      )}
      {session.parent ? (
        <Button disabled={status === "running"} onClick={() => setApplying(true)}>
          Apply…
        </Button>
      ) : (
        <p className="note">The original</p>
      )}
      {way !== undefined && (
        <Await loaded={changes}>
          {(diff) => <DiffView diff={diff} load={(path) => client.compare(id, { path })} />}
        </Await>
      )}
      {applying && <ApplyDialog fork={session} onClose={() => setApplying(false)} />}
    </section>
  );
}

function Comparison({ left, right }: { left: Session; right: Session }): ReactNode {
  const { client } = useWorkspace();
  const diff = useFiles(right.id, () => client.compare(left.id, { with: right.id }), `${left.head} ${right.head}`);
  return (
    <>
      <div className="sides">
        <Side session={left} />
        <Side key={right.id} session={right} />
      </div>
      <Await loaded={diff}>
        {(value) =>
          value.files.length + value.leftOut.length > 0 ? (
            <DiffView diff={value} load={(path) => client.compare(left.id, { with: right.id, path })} split />
          ) : (
            <Empty icon="done" title="Their files are the same" />
          )
        }
      </Await>
    </>
  );
}

/** Ways that were tried together are made within moments. */
const TOGETHER_MS = 60_000;

/** The sets of forks that left one entry together, newest first. Nothing else records them, so the CLI's show too. */
function waysAmong(session: Session, relatives: readonly Session[]): Session[][] {
  const sets: Session[][] = [];
  for (const fork of [session, ...relatives].sort((a, b) => a.createdAt.localeCompare(b.createdAt))) {
    const { parent } = fork;
    if (!parent) continue;
    const last = sets.findLast(([first]) => first?.parent?.id === parent.id && first.parent.at === parent.at);
    if (last && Date.parse(fork.createdAt) - Date.parse(last.at(-1)?.createdAt ?? "") < TOGETHER_MS) last.push(fork);
    else sets.push([fork]);
  }
  const concerns = ({ id, parent }: Session): boolean => id === session.id || parent?.id === session.id;
  return sets.filter((set) => set.length > 1 && set.some(concerns)).reverse();
}

interface ChosenProps {
  session: Session;
  relatives: Session[];
  /** The parent keeps it, since a failed load of the relatives unmounts this part. */
  chosen: string | undefined;
  onChoose(value: string): void;
}

function Chosen({ session, relatives, chosen, onChoose }: ChosenProps): ReactNode {
  const sets = waysAmong(session, relatives);
  const keyOf = (set: Session[]): string => `ways ${set[0]?.id}`;
  const picked = relatives.find(({ id }) => id === chosen);
  const ways = picked ? undefined : (sets.find((set) => keyOf(set) === chosen) ?? sets[0]);
  const other = picked ?? relatives.find(({ parent }) => parent && parent.id === session.parent?.id) ?? relatives[0];
  if (!other) {
    return (
      <Empty icon="fork" title="No forks to compare">
        <p>Try a task several ways, or choose “Fork from here” on any step.</p>
      </Empty>
    );
  }
  return (
    <>
      <label className="row">
        <span className="muted">Compare with</span>
        <select
          className="grow"
          value={ways ? keyOf(ways) : other.id}
          onChange={({ target }) => onChoose(target.value)}
        >
          {sets.map((set) => (
            <option key={keyOf(set)} value={keyOf(set)}>
              {count(set.length, "way")}, {when(set[0]?.createdAt ?? 0)}
            </option>
          ))}
          {relatives.map((relative) => (
            <option key={relative.id} value={relative.id}>
              {titleOf(relative)}
            </option>
          ))}
        </select>
      </label>
      {ways ? (
        <div className="sides ways">
          {ways.map((fork, at) => (
            <Side key={fork.id} session={fork} way={at + 1} />
          ))}
        </div>
      ) : (
        <Comparison left={session} right={other} />
      )}
    </>
  );
}

export function Forks({ session }: { session: Session }): ReactNode {
  const relatives = useRelatives(session);
  const [chosen, setChosen] = useState<string>();
  const [trying, setTrying] = useState(false);
  const started = (): void => {
    setChosen(undefined);
    relatives.reload();
  };
  return (
    <div className="stack pane-body">
      <div>
        <Button onClick={() => setTrying(true)}>Try it several ways…</Button>
      </div>
      <Await loaded={relatives}>
        {(all) => <Chosen session={session} relatives={all} chosen={chosen} onChoose={setChosen} />}
      </Await>
      {trying && <WaysDialog session={session} onStarted={started} onClose={() => setTrying(false)} />}
    </div>
  );
}
