import type { ReactNode } from "react";
import type { ProjectView } from "../../src/api/project-views.js";
import { useLoad, useTick } from "../state/use-load.js";
import { TopBar } from "../top-bar.js";
import { Link } from "../ui/controls.js";
import { baseName, dollars } from "../ui/format.js";
import { Await, Empty } from "../ui/states.js";
import { ProjectStatus } from "../ui/status.js";
import { Terms } from "../ui/terms.js";
import { BurnUp } from "./burn-up.js";
import { Controls } from "./controls.js";
import { Features } from "./features.js";

const POLL_MS = 2000;

function Overview({ project }: { project: ProjectView }): ReactNode {
  const { passing, total, cost, sessions, stopped, running, features } = project;
  const blocked = features.filter(({ status }) => status === "blocked").length;
  const figures = { Passing: `${passing} of ${total}`, Blocked: blocked, Sessions: sessions, Cost: dollars(cost) };
  return (
    <>
      <code className="muted">{project.directory}</code>
      {stopped !== null && !running && <p className="aside plain">The last run stopped. {stopped}</p>}
      <Controls project={project} />
      {project.waiting.map((session) => (
        <Link key={session} to={{ session }}>
          A session is waiting for you
        </Link>
      ))}
      {[...project.warnings, ...project.notes.map((note) => `Note for the next session: ${note}`)].map((line, at) => (
        <p key={at} className="aside plain">
          {line}
        </p>
      ))}
      <Terms className="totals" terms={Object.entries(figures)} />
      <BurnUp points={project.burnUp} />
      <Features features={features} />
    </>
  );
}

export function ProjectPage({ id }: { id: string }): ReactNode {
  const loaded = useLoad("projects", (client) => client.projects(), useTick(POLL_MS));
  const project = loaded.value?.find((other) => other.id === id);
  return (
    <main>
      <TopBar
        title={project ? baseName(project.directory) : "Project"}
        status={project && <ProjectStatus project={project} />}
      />
      <div className="scroller">
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
        <section aria-label="Project" tabIndex={0}>
          <div className="column stack project">
            <Await loaded={loaded}>
              {() =>
                project ? <Overview project={project} /> : <Empty icon="search" title="This project does not exist" />
              }
            </Await>
          </div>
        </section>
      </div>
    </main>
  );
}
