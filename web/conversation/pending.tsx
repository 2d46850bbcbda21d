import { type ReactNode, useState } from "react";
import { SANDBOX_MODE_TERMS } from "../../src/api/approval.js";
import { ACCEPT_PLAN, PLAN_ANSWERS, planIn } from "../../src/api/modes.js";
import { KEPT_MEANWHILE, optionsOf, waitOf } from "../../src/api/question.js";
import type { Settlement } from "../../src/api/requests.js";
import type { Session } from "../../src/client/index.js";
import { WAITS_FOR_STAFF } from "../../src/session/format/pending.js";
import type { Pending } from "../../src/session/format/state.js";
import { useWorkspace } from "../state/workspace.js";
import { Button, Link } from "../ui/controls.js";
import { field } from "../ui/dialog.js";
import { Markdown } from "../ui/markdown.js";
import { attempt } from "../ui/toast.js";
import { Arguments, Proposal } from "./arguments.js";

interface CardProps {
  session: string;
  pending: Pending;
  onSettled(session: Session): void;
}

export function PendingCard({ session, pending, onSettled }: CardProps): ReactNode {
  const { client } = useWorkspace();
  const [busy, setBusy] = useState(false);
  const { id, kind, tool, args, call, child } = pending;
  const who = child ? <Link to={{ session: child }}>A sub-agent</Link> : "The agent";
  const settle = (settlement: Settlement): void => {
    setBusy(true);
    attempt(() =>
      client
        .settle(session, id, settlement)
        .then(onSettled)
        .finally(() => setBusy(false)),
    );
    if (matchMedia("(pointer: fine)").matches) document.querySelector("textarea")?.focus();
  };
  const question = typeof args.question === "string" ? args.question : undefined;
  const options = new Set(optionsOf(pending));

  if (kind === "event") {
    return (
      <fieldset className="card stack pending" aria-label="Wait">
        <h2>Waiting for an event</h2>
        <p>
          {waitOf(pending)} {KEPT_MEANWHILE}
        </p>
        <div className="row">
          <Button onClick={() => attempt(() => client.cancel(session).then(onSettled))}>Stop waiting</Button>
        </div>
      </fieldset>
    );
  }
  if (pending.by) {
    return (
      <section className="card stack pending" aria-label="Waiting for staff">
        <h2>
          {who} wants to use <code>{tool}</code>
        </h2>
        <div className="boxed">
          <Proposal pending={pending} />
        </div>
        <p className="muted">{WAITS_FOR_STAFF}</p>
      </section>
    );
  }
  const plan = planIn(pending);
  if (plan !== undefined) {
    return (
      <fieldset className="card stack pending" aria-label="Plan" disabled={busy}>
        <h2>{ACCEPT_PLAN}</h2>
        <Markdown text={plan} />
        <div className="row wrap">
          <Button tone="primary" onClick={() => settle({ allow: true })}>
            {PLAN_ANSWERS.yes}
          </Button>
          <Button onClick={() => settle({ allow: false })}>{PLAN_ANSWERS.no}</Button>
        </div>
        <p className="muted">{pending.preview?.note} Or write what to change.</p>
      </fieldset>
    );
  }
  if (kind === "question") {
    return (
      <fieldset className="card stack pending" aria-label="Question" disabled={busy}>
        <h2>{who} asks</h2>
        {question === undefined ? <Arguments tool={tool} args={args} /> : <Markdown text={question} />}
        {options.size > 0 && (
          <div className="row wrap">
            {[...options].map((answer) => (
              <Button key={answer} onClick={() => settle({ answer })}>
                {answer}
              </Button>
            ))}
          </div>
        )}
        <form
          className="row"
          onSubmit={(event) => {
            event.preventDefault();
            settle({ answer: field(new FormData(event.currentTarget), "answer") });
          }}
        >
          <input
            name="answer"
            className="grow"
            aria-label="Answer"
            placeholder="Your answer"
            autoComplete="off"
            required
          />
          <Button type="submit" tone="primary">
            Answer
          </Button>
        </form>
      </fieldset>
    );
  }
  return (
    <fieldset className="card stack pending" aria-label="Approval" disabled={busy}>
      <h2>
        {who} wants to use <code>{tool}</code>
      </h2>
      <div className="boxed">
        <Proposal pending={pending} />
      </div>
      <div className="row wrap">
        <Button tone="primary" onClick={() => settle({ allow: true })}>
          Allow
        </Button>
        {(call || child) && !pending.once && (
          <Button onClick={() => settle({ allow: true, always: true })}>Always allow</Button>
        )}
        <Button onClick={() => settle({ allow: false })}>Deny</Button>
      </div>
      {pending.offersSandbox && (
        <>
          <div className="row wrap">
            <Button onClick={() => settle({ allow: true, sandbox: true })}>Stop asking inside the sandbox</Button>
          </div>
          <p className="muted">That holds for this project. {SANDBOX_MODE_TERMS}</p>
        </>
      )}
    </fieldset>
  );
}
