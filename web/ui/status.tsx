import type { ReactNode } from "react";
import type { ProjectView } from "../../src/api/project-views.js";
import type { Session } from "../../src/client/index.js";

const LABELS = { running: "Running", waiting: "Waiting for you", failed: "Failed", idle: "Ready", asleep: "Asleep" };

export function Status({ session }: { session: Session }): ReactNode {
  const status = session.status === "idle" && !session.awake ? "asleep" : session.status;
  return <span className={`status ${status}`}>{LABELS[status]}</span>;
}

export function ProjectStatus({ project: { running, waiting, passing, total } }: { project: ProjectView }): ReactNode {
  if (running) return <span className="status running">Running</span>;
  if (waiting.length > 0) return <span className="status waiting">Waiting</span>;
  return <span className="status">{total > 0 && passing === total ? "All passing" : "Not running"}</span>;
}
