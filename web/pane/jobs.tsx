import { type ReactNode, useState } from "react";
import type { Job } from "../../src/api/workspace-views.js";
import type { Session } from "../../src/client/index.js";
import { useLoad, useTick } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Output } from "../ui/code.js";
import { AS_TYPED, Button, Fold } from "../ui/controls.js";
import { DialogButton, Field, field } from "../ui/dialog.js";
import { Await } from "../ui/states.js";
import { attempt } from "../ui/toast.js";

const POLL_MS = 1000;

function Log({ session, job, revision }: { session: string; job: Job; revision: string }): ReactNode {
  const log = useLoad(job.name, (client) => client.jobLog(session, job.name), revision);
  return (
    <div className="log">
      <Await loaded={log}>{(text) => <Output text={text || "Nothing was printed."} />}</Await>
    </div>
  );
}

function StartButton({ session, onStarted }: { session: string; onStarted(name: string): void }): ReactNode {
  const { client } = useWorkspace();
  const start = async (form: FormData): Promise<void> => {
    const kind = field(form, "kind") === "task" ? "task" : "service";
    const job = await client.startJob(session, { name: field(form, "name"), command: field(form, "command"), kind });
    onStarted(job.name);
  };
  return (
    <DialogButton label="Start a job…" title="Start a job" action="Start" onSubmit={start}>
      <Field label="Name" name="name" required placeholder="web" autoComplete="off" autoCapitalize="off" />
      <Field label="Command" name="command" className="command" required placeholder="npm run dev" {...AS_TYPED} />
      <fieldset className="stack diff" aria-label="Kind">
        <label className="row choice">
          <input type="radio" name="kind" value="service" defaultChecked /> A service, which starts again after sleep
        </label>
        <label className="row choice">
          <input type="radio" name="kind" value="task" /> A task, which wakes the agent when it ends
        </label>
      </fieldset>
    </DialogButton>
  );
}

export function Jobs({ session: { id, head, awake } }: { session: Session }): ReactNode {
  const { client } = useWorkspace();
  const tick = useTick(POLL_MS);
  const revision = `${head} ${awake && tick}`;
  const jobs = useLoad(id, () => client.jobs(id), revision);
  const [started, setStarted] = useState<string>();
  const summary = ({ name, command, status, exitCode }: Job): ReactNode => (
    <>
      <span className="clip tool">{name}</span>
      <code className="clip">{command}</code>
      <span className={`tag ${exitCode ? "error" : status}`}>{exitCode === null ? status : `exit ${exitCode}`}</span>
    </>
  );
  const stop = (name: string): void => attempt(() => client.stopJob(id, name).then(jobs.reload));
  return (
    <section className="stack diff">
      <div className="row">
        <h2 className="label grow">Jobs</h2>
        <StartButton session={id} onStarted={setStarted} />
      </div>
      <Await loaded={jobs}>
        {(all) =>
          all.length === 0 ? (
            <p className="muted">No servers or background tasks.</p>
          ) : (
            all.map((job) => (
              <Fold
                key={`${job.name} ${job.name === started}`}
                className="boxed"
                startOpen={job.name === started}
                summary={summary(job)}
              >
                <Log session={id} job={job} revision={revision} />
                {/* A sleeping session's service would start again at the next wake. */}
                {(job.status === "running" || (!awake && job.kind === "service")) && (
                  <div className="job-actions">
                    <Button onClick={() => stop(job.name)}>Stop {job.name}</Button>
                  </div>
                )}
              </Fold>
            ))
          )
        }
      </Await>
    </section>
  );
}
