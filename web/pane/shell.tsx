import type { ReactNode } from "react";
import type { Job, ShellView } from "../../src/api/workspace-views.js";
import type { Session } from "../../src/client/index.js";
import { useLoad, useTick } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Output } from "../ui/code.js";
import { Fold } from "../ui/controls.js";
import { Await } from "../ui/states.js";

const POLL_MS = 2000;

function Pairs({ title, pairs }: { title: string; pairs: [string, string][] }): ReactNode {
  if (pairs.length === 0) return null;
  return (
    <section>
      <h2 className="label">{title}</h2>
      <dl className="pairs boxed">
        {pairs.map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}

function State({ shell: { cwd, umask, functions, unset, env, aliases } }: { shell: ShellView }): ReactNode {
  const basics = { directory: cwd, umask: umask ?? "", functions: functions.join(" "), unset: unset.join(" ") };
  return (
    <>
      <Pairs title="Shell" pairs={Object.entries(basics).filter(([, value]) => value !== "")} />
      <Pairs title="Variables" pairs={Object.entries(env)} />
      <Pairs title="Aliases" pairs={Object.entries(aliases)} />
    </>
  );
}

function Log({ session, job, revision }: { session: string; job: Job; revision: string }): ReactNode {
  const { client } = useWorkspace();
  const log = useLoad(job.name, () => client.jobLog(session, job.name), revision);
  return (
    <div className="log">
      <Await loaded={log}>{(text) => <Output text={text || "Nothing was printed."} />}</Await>
    </div>
  );
}

export function Shell({ session: { id, head, awake } }: { session: Session }): ReactNode {
  const { client } = useWorkspace();
  const tick = useTick(POLL_MS);
  const revision = `${head} ${awake && tick}`;
  const state = useLoad(id, () => client.state(id), head);
  const jobs = useLoad(id, () => client.jobs(id), revision);
  const summary = ({ name, command, status, exitCode }: Job): ReactNode => (
    <>
      <span className="clip tool">{name}</span>
      <code className="clip">{command}</code>
      <span className={`tag ${exitCode ? "error" : status}`}>{exitCode === null ? status : `exit ${exitCode}`}</span>
    </>
  );
  return (
    <div className="stack pane-body">
      <Await loaded={state}>{(shell) => <State shell={shell} />}</Await>
      <section className="stack diff">
        <h2 className="label">Jobs</h2>
        <Await loaded={jobs}>
          {(all) =>
            all.length === 0 ? (
              <p className="muted">No servers or background tasks.</p>
            ) : (
              all.map((job) => (
                <Fold key={job.name} className="boxed" summary={summary(job)}>
                  <Log session={id} job={job} revision={revision} />
                </Fold>
              ))
            )
          }
        </Await>
      </section>
    </div>
  );
}
