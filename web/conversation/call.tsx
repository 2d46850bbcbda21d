import { createContext, type ReactNode, use, useSyncExternalStore } from "react";
import { PLAN_TOOL } from "../../src/api/modes.js";
import { elapsedText } from "../../src/api/progress.js";
import type { Call } from "../../src/api/views.js";
import type { Feed } from "../state/feed.js";
import { useWorkspace } from "../state/workspace.js";
import { Output } from "../ui/code.js";
import { Button, Fold, Link } from "../ui/controls.js";
import { Tally } from "../ui/diff.js";
import { Icon } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { attempt } from "../ui/toast.js";
import { Arguments, useDisplay } from "./arguments.js";
import { Attachments, download } from "./attachments.js";
import { TodoList } from "./todos.js";

/** The argument that says most about a call, in order of preference. */
const SUBJECTS = ["command", "pattern", "path", "url", "query", "title", "question", "prompt", "name", "action"];
const OUTCOMES = { error: "Failed", denied: "Denied", interrupted: "Interrupted" };

/** The feed of the session whose calls these are. Without it, a call with no result is just "Pending". */
export const RunningContext = createContext<Feed | null>(null);

const NO_NEWS = (): (() => void) => () => {};

function standingOf(feed: Feed | null, { id, child }: Call): string {
  const { session, progress } = feed?.get() ?? {};
  const asking = session?.pending.find((pending) => (pending.child ? pending.child === child : pending.call === id));
  if (asking) return asking.kind === "event" || asking.by ? "Waiting" : "Waiting for you";
  if (!child && !session?.activity?.calls.includes(id)) return "Pending";
  const elapsed = progress?.[id]?.elapsedMs;
  return elapsed === undefined ? "Running" : `Running ${elapsedText(elapsed)}`;
}

/** The end of a sub-agent's id, which tells it from its siblings on its row and on its approvals. */
export function subAgentTag(child: string): string {
  return `#${child.slice(-4)}`;
}

function Question({ args }: Pick<Call, "args">): ReactNode {
  const options = Array.isArray(args.options) ? args.options.map((option) => `\n- ${option}`).join("") : "";
  return <Markdown text={`${args.question}\n${options}`} />;
}

export function CallView({ session, call }: { session: string; call: Call }): ReactNode {
  const { client } = useWorkspace();
  const feed = use(RunningContext);
  const subscribe = (call.status === "pending" && feed?.subscribe) || NO_NEWS;
  const standing = useSyncExternalStore(subscribe, () => standingOf(feed, call));
  const progress = useSyncExternalStore(subscribe, () => feed?.get().progress[call.id]);
  const { name, args, status, output, seq, child, media, truncated } = call;
  const { edit, file, label = name, todos, subject: given } = useDisplay(name, args);
  const subject = todos ? output : (given ?? SUBJECTS.map((key) => args[key]).find((arg) => typeof arg === "string"));
  const lines = (kind: string): number => edit?.filter((line) => line.kind === kind).length ?? 0;
  const listed = status === "ok" && Array.isArray(todos) ? todos : undefined;
  const isQuestion = name === "ask" && typeof args.question === "string";
  const plan = name === PLAN_TOOL && typeof args.plan === "string" ? args.plan : undefined;
  const summary = (
    <>
      <span className="clip tool">{label}</span>
      {child && <span className="tag">{subAgentTag(child)}</span>}
      <code className="clip">{(progress?.step ?? subject)?.slice(0, 300)}</code>
      {edit && <Tally added={lines("added")} removed={lines("removed")} />}
      {args.approval === "not asked" && <span className="tag">Not asked</span>}
      {truncated && <span className="tag">Output cut</span>}
      {media?.some(({ given }) => given) && <span className="tag">Not given to the model</span>}
      {status === "ok" ? (
        <Icon name="check" />
      ) : (
        <span className={`tag ${status}`}>{status === "pending" ? standing : OUTCOMES[status]}</span>
      )}
    </>
  );
  return (
    <Fold className="call" summary={summary}>
      {listed && <TodoList todos={listed} />}
      {isQuestion && <Question args={args} />}
      {plan && <Markdown text={plan} />}
      {!listed && !isQuestion && !plan && <Arguments tool={name} args={args} />}
      {progress?.output && <Output text={progress.output} />}
      {output !== "" && !listed && (child ? <Markdown text={output} /> : <Output text={output} />)}
      {media && seq !== undefined && <Attachments session={session} seq={seq} files={media} />}
      {(child || file || truncated) && (
        <div className="row wrap call-links">
          {child && <Link to={{ session: child }}>Open the sub-agent</Link>}
          {file && <Link to={{ file }}>Open the file</Link>}
          {truncated && <span className="muted">The model got only what is shown.</span>}
          {truncated && seq !== undefined && (
            <Button tone="quiet" onClick={() => attempt(() => download(client, session, seq))}>
              Download the whole output
            </Button>
          )}
        </div>
      )}
    </Fold>
  );
}
