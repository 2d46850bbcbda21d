import type { ReactNode } from "react";
import type { ProjectView } from "../../src/api/project-views.js";
import { StartButton } from "../project/controls.js";
import { openProject } from "../state/navigation.js";
import { addressOfProject } from "../state/panes.js";
import { useStore } from "../state/store.js";
import { PageLink } from "../ui/controls.js";
import { baseName } from "../ui/format.js";
import { ProjectStatus } from "../ui/status.js";

export function Projects({ projects }: { projects: readonly ProjectView[] }): ReactNode {
  const open = useStore(openProject);
  return (
    <ul>
      <li className="row wrap project-controls">
        <StartButton />
      </li>
      {projects.map((project) => (
        <li key={project.id} className="session-row">
          <PageLink
            href={addressOfProject(project.id)}
            title={project.directory}
            aria-current={project.id === open ? "page" : undefined}
          >
            <span className="row row-title">
              <span className="clip">{baseName(project.directory)}</span>
            </span>
            <span className="meta">
              <ProjectStatus project={project} /> · {project.passing} of {project.total}
            </span>
          </PageLink>
        </li>
      ))}
    </ul>
  );
}
