import type { Admin } from "../api/admin.js";
import { ADMIN_ROUTES } from "../api/admin-routes.js";
import type { Projects, ProjectView } from "../api/project-views.js";
import type { FollowOptions, SessionChange, Sessions } from "../api/sessions.js";
import type { Followed } from "../api/views.js";
import { projectsOver } from "./projects.js";
import { methodsOf } from "./routes.js";
import { sessionsOver } from "./sessions.js";
import { changes, follow, type StreamOptions } from "./streams.js";
import { type ClientOptions, Transport } from "./transport.js";

export type { Admin } from "../api/admin.js";
export type { ProjectRequest, Projects, ProjectView } from "../api/project-views.js";
export type { SessionChange, Sessions } from "../api/sessions.js";
export type { Message, ProgressItem, RunResult, Session, StreamItem } from "../api/views.js";
export { type ErrorCode, PerdureError } from "../base/errors.js";
export type { Connection, StreamOptions } from "./streams.js";
export type { ClientOptions } from "./transport.js";

export interface Client extends Sessions {
  /**
   * Reconnects by itself, and each entry comes once and in order. Every connection brings a `caught_up`: drop the
   * deltas gathered so far, since a reply under way is then sent from its start.
   */
  follow<Progress extends boolean = false>(
    session: string,
    options?: FollowOptions<Progress> & StreamOptions,
  ): AsyncIterable<Followed<Progress>>;
  /** Changes to the list of sessions. Reconnects by itself. */
  changes(options?: StreamOptions): AsyncIterable<SessionChange>;
  /** The long-running projects of the gateway's home, the most recently changed first. Only for the admin. */
  projects(): Promise<ProjectView[]>;
  /** Starts and steers them. */
  readonly project: Projects;
  readonly admin: Admin;
}

/** The sessions of a token's owner, behind a gateway. It runs in Node and in browsers. */
export function createClient(options: ClientOptions): Client {
  const http = new Transport(options);
  const project = projectsOver(http);
  return {
    ...sessionsOver(http),
    follow: (session, stream = {}) => follow(http, session, stream),
    changes: (stream = {}) => changes(http, stream),
    projects: project.list,
    project,
    admin: methodsOf<Admin>(http, ADMIN_ROUTES),
  };
}
