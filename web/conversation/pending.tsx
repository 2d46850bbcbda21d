import { type MouseEvent, type ReactNode, useEffect, useState } from "react";
import { SANDBOX_MODE_TERMS } from "../../src/api/approval.js";
import { ACCEPT_PLAN, PLAN_ANSWERS, planIn } from "../../src/api/modes.js";
import { optionsOf, waitOf } from "../../src/api/question.js";
import type { Settlement } from "../../src/api/requests.js";
import type { Session } from "../../src/client/index.js";
import { WAITS_FOR_EVENT, WAITS_FOR_STAFF } from "../../src/session/format/pending.js";
import type { Pending } from "../../src/session/format/state.js";
import { answerKey, restoreDraft } from "../state/drafts.js";
import { useStore } from "../state/store.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Button, Link } from "../ui/controls.js";
import { Markdown } from "../ui/markdown.js";
import { ruleCovers, ruleHolds } from "../ui/rule-words.js";
import { attempt } from "../ui/toast.js";
import { Arguments, Proposal } from "./arguments.js";
import { subAgentTag } from "./call.js";

interface CardProps {
  session: string;
  pending: Pending;
  /** Its place among the cards. */
  place: number;
  onSettled(session: Session): void;
}

/** A click this soon after a card came or moved was aimed at what was there before. */
const SETTLING_MS = 400;

/** The keys of answers that are on their way, whose questions may close before the gateway replies. */
const sending = new Set<string>();

function AlwaysScope({ session, id }: { session: string; id: string }): ReactNode {
  const rules = useLoad(id, (client) => client.rulesFor(session, id)).value ?? [];
  const [first] = rules;
  return (
    <p className="muted scope">
      {first && (
        <>
          “Always allow” covers <strong>{rules.map(ruleCovers).join(", and ")}</strong>,{" "}
          {first.session === null ? ruleHolds(first) : "in this session and its sub-agents"}. Remove it under Rules.
        </>
      )}
    </p>
  );
}

export function PendingCards({ session, onSettled }: { session: Session } & Pick<CardProps, "onSettled">): ReactNode {
  const { memory } = useWorkspace();
  const { id, pending } = session;
  // An answer whose question was closed some other way moves to the message box.
  useEffect(() => {
    for (const key of memory.keys(answerKey(id))) {
      if (sending.has(key) || pending.some((each) => answerKey(id, each.id) === key)) continue;
      restoreDraft(memory, id, memory.text(key).get());
      memory.write(key, "");
    }
  }, [memory, id, pending]);
  return pending.map((each, place) => (
    <PendingCard key={each.id} session={id} pending={each} place={place} onSettled={onSettled} />
  ));
}

function PendingCard({ session, pending, place, onSettled }: CardProps): ReactNode {
  const { client, memory } = useWorkspace();
  const [busy, setBusy] = useState(false);
  const { id, kind, tool, args, call, child } = pending;
  const who = child ? <Link to={{ session: child }}>Sub-agent {subAgentTag(child)}</Link> : "The agent";
  // A hosted agent's call that fits no built-in tool is logged as `other`.
  const toolName = tool === "other" ? "one of its own tools" : <code>{tool}</code>;
  const key = answerKey(session, id);
  const typed = useStore(memory.text(key));
  const [steadyAt, setSteadyAt] = useState<number>();
  useEffect(() => {
    const timer = setTimeout(() => setSteadyAt(place), SETTLING_MS);
    return () => clearTimeout(timer);
  }, [place]);
  const steady = steadyAt === place;
  const card = {
    className: "card stack pending",
    disabled: busy,
    "aria-disabled": !steady || undefined,
    // A key press has no `detail`, and goes where the focus is.
    onClickCapture: (event: MouseEvent): void => void (event.detail > 0 && !steady && event.stopPropagation()),
  };
  const settle = (settlement: Settlement): void => {
    setBusy(true);
    sending.add(key);
    attempt(async () => {
      try {
        const next = await client.settle(session, id, settlement);
        memory.write(key, "");
        onSettled(next);
      } finally {
        sending.delete(key);
        setBusy(false);
      }
    });
    if (matchMedia("(pointer: fine)").matches) document.querySelector("textarea")?.focus();
  };
  const question = typeof args.question === "string" ? args.question : undefined;
  const offersAlways = (call || child) && !pending.once;
  const options = new Set(optionsOf(pending));
  const request = (
    <>
      <h2>
        {who} wants to use {toolName}
      </h2>
      <div className="boxed">
        <Proposal pending={pending} />
      </div>
    </>
  );

  if (kind === "event") {
    return (
      <fieldset className="card stack pending" aria-label="Wait">
        <h2>Waiting</h2>
        <p>{WAITS_FOR_EVENT}</p>
        <details className="muted">
          <summary>Details</summary>
          <p>{waitOf(pending)}</p>
        </details>
        <div className="row">
          <Button onClick={() => attempt(() => client.cancel(session, { hold: true }).then(onSettled))}>
            Stop waiting
          </Button>
        </div>
      </fieldset>
    );
  }
  if (pending.by) {
    return (
      <section className="card stack pending" aria-label="Waiting for staff">
        {request}
        <p className="muted">{WAITS_FOR_STAFF}</p>
      </section>
    );
  }
  const plan = planIn(pending);
  if (plan !== undefined) {
    return (
      <fieldset {...card} aria-label="Plan">
        <h2>{ACCEPT_PLAN}</h2>
        <Markdown text={plan} />
        <div className="row wrap">
          <Button tone="primary" onClick={() => settle({ allow: true })}>
            {PLAN_ANSWERS.yes}
          </Button>
          <Button onClick={() => settle({ allow: false })}>{PLAN_ANSWERS.no}</Button>
        </div>
        <p className="muted">{pending.preview?.note}</p>
      </fieldset>
    );
  }
  if (kind === "question") {
    return (
      <fieldset {...card} aria-label="Question">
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
            settle({ answer: typed.trim() });
          }}
        >
          <input
            name="answer"
            className="grow"
            aria-label="Answer"
            placeholder="Your answer"
            autoComplete="off"
            required
            value={typed}
            onChange={({ target }) => memory.write(key, target.value)}
          />
          <Button type="submit" tone="primary">
            Answer
          </Button>
        </form>
      </fieldset>
    );
  }
  return (
    <fieldset {...card} aria-label="Approval">
      {request}
      <div className="row wrap">
        <Button tone="primary" onClick={() => settle({ allow: true })}>
          Allow
        </Button>
        {offersAlways && <Button onClick={() => settle({ allow: true, always: true })}>Always allow</Button>}
        <Button onClick={() => settle({ allow: false })}>Deny</Button>
      </div>
      {offersAlways && <AlwaysScope session={session} id={id} />}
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
