import type { ReactNode } from "react";
import type { ShellView } from "../../src/api/workspace-views.js";
import type { Session } from "../../src/client/index.js";
import type { Feed } from "../state/feed.js";
import { useLoad } from "../state/use-load.js";
import { Await } from "../ui/states.js";
import { Terms } from "../ui/terms.js";
import { Console } from "./console.js";
import { Jobs } from "./jobs.js";

function Pairs({ title, pairs }: { title: string; pairs: [string, string][] }): ReactNode {
  if (pairs.length === 0) return null;
  return (
    <section>
      <h2 className="label">{title}</h2>
      <Terms className="pairs boxed" terms={pairs} />
    </section>
  );
}

export function ShellState({ shell, withServices }: { shell: ShellView; withServices?: boolean }): ReactNode {
  const { cwd, umask, functions, unset, env, aliases, services } = shell;
  const basics = { directory: cwd, umask: umask ?? "", functions: functions.join(" "), unset: unset.join(" ") };
  return (
    <>
      <Pairs title="Shell" pairs={Object.entries(basics).filter(([, value]) => value !== "")} />
      <Pairs title="Variables" pairs={Object.entries(env)} />
      <Pairs title="Aliases" pairs={Object.entries(aliases)} />
      {withServices && <Pairs title="Services" pairs={services.map(({ name, command }) => [name, command])} />}
    </>
  );
}

export function Shell({ session, feed }: { session: Session; feed: Feed }): ReactNode {
  const state = useLoad(session.id, (client) => client.state(session.id), session.head);
  return (
    <div className="stack pane-body">
      <Console session={session} feed={feed} />
      <Jobs session={session} />
      <Await loaded={state}>{(shell) => <ShellState shell={shell} />}</Await>
    </div>
  );
}
