import { type ReactNode, useState } from "react";
import type { FeatureStatus, FeatureView } from "../../src/api/project-views.js";
import { CopyButton, Fold, Link, Picker } from "../ui/controls.js";
import { count, dollars } from "../ui/format.js";
import { Icon, type IconName } from "../ui/icon.js";

const STATUSES: Record<FeatureStatus, [IconName, string]> = {
  pending: ["circle", "To do"],
  working: ["half", "In progress"],
  interrupted: ["half", "Interrupted"],
  blocked: ["alert", "Blocked"],
  verified: ["done", "Verified"],
  reviewed: ["done", "Reviewed, not verified"],
  marked: ["done", "Marked, not verified"],
};

function Commit({ commit, url }: { commit: string; url: string | null }): ReactNode {
  const short = <code>{commit.slice(0, 7)}</code>;
  if (url !== null && /^https?:\/\//.test(url)) {
    return (
      <a href={url} target="_blank" rel="noopener noreferrer">
        Commit {short}
      </a>
    );
  }
  return (
    <span className="row muted commit">
      Commit {short} <CopyButton text={commit} label="Copy the commit's id" />
    </span>
  );
}

function Feature({ feature }: { feature: FeatureView }): ReactNode {
  const { id, category, description, status, note, attempts, cost, session, commit, commitUrl } = feature;
  const [icon, label] = STATUSES[status];
  const facts = [label, id, category, attempts > 1 && count(attempts, "attempt"), cost > 0 && dollars(cost)];
  return (
    <li className={`feature is-${status}`}>
      <Icon name={icon} />
      <div className="grow">
        <p>{description}</p>
        <p className="meta">{facts.filter(Boolean).join(" · ")}</p>
        {feature.passedBeforeWork && <p className="warning">Its check passed before any work was done.</p>}
        {feature.flaky && <p className="warning">Its check is flaky.</p>}
        {feature.changes.map((change, at) => (
          <p key={at} className="muted">
            Plan changed. {change}
          </p>
        ))}
        {note !== null && (
          <Fold summary={<span className="clip">{note}</span>}>
            <p className="aside plain">{note}</p>
          </Fold>
        )}
      </div>
      <div className="row feature-links">
        {session !== null && <Link to={{ session }}>Session</Link>}
        {commit !== null && <Commit commit={commit} url={commitUrl} />}
      </div>
    </li>
  );
}

export function Features({ features }: { features: readonly FeatureView[] }): ReactNode {
  const [only, setOnly] = useState("");
  const present = Object.entries(STATUSES)
    .filter(([name]) => name === only || features.some(({ status }) => status === name))
    .map(([name, [, label]]) => [name, label] as const);
  return (
    <section className="stack diff">
      <div className="row">
        <h2 className="grow">Features</h2>
        <Picker label="Show" value={only} options={[["", "All"], ...present]} onChange={setOnly} />
      </div>
      <ul className="boxed" aria-label="Features">
        {features.map((feature, at) => [feature.status, ""].includes(only) && <Feature key={at} feature={feature} />)}
      </ul>
    </section>
  );
}
