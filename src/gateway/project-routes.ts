import { z } from "zod";
import {
  AbsolutePath,
  ProjectNote,
  ProjectRequest,
  type Projects,
  ProjectView,
  StartedProject,
} from "../api/project-views.js";
import { type Call, type Mounted, routesUnder } from "./route.js";

const adminRoute = routesUnder("Projects", true);

async function projects({ sessions, admin, settings }: Call): Promise<Projects> {
  const { localProjects } = await import("../project/projects.js");
  return localProjects({ sessions, admin, home: settings.home });
}

export const PROJECT_ROUTES: readonly Mounted[] = [
  adminRoute("projects", "GET", "/v1/projects", {
    summary: "List the long-running projects of the gateway's home, with their features, progress and cost",
    answers: { 200: () => z.object({ projects: z.array(ProjectView) }) },
    handle: async (call) => ({ projects: await (await projects(call)).list() }),
  }),
  adminRoute("startProject", "POST", "/v1/projects", {
    summary: "Plan a project, run it or revert a feature, in a directory of the gateway's machine",
    body: ProjectRequest,
    answers: { 202: StartedProject },
    handle: async (call) => (await projects(call)).start(call.body),
  }),
  adminRoute("projectAt", "GET", "/v1/project", {
    summary: "Read the project in a directory, with its list as it is there now",
    query: z.object({ directory: AbsolutePath }),
    answers: { 200: ProjectView },
    handle: async (call) => (await projects(call)).at(call.query.directory),
  }),
  adminRoute("getProject", "GET", "/v1/projects/:projectId", {
    summary: "Read a project",
    answers: { 200: ProjectView },
    handle: async (call) => (await projects(call)).get(call.params.projectId),
  }),
  adminRoute("resumeProject", "POST", "/v1/projects/:projectId/resume", {
    summary: "Run a project with the options of its last run",
    answers: { 202: StartedProject },
    handle: async (call) => (await projects(call)).resume(call.params.projectId),
  }),
  adminRoute("pauseProject", "POST", "/v1/projects/:projectId/pause", {
    summary: "Ask a project's run to stop",
    answers: { 200: ProjectView },
    handle: async (call) => (await projects(call)).pause(call.params.projectId),
  }),
  adminRoute("noteProject", "POST", "/v1/projects/:projectId/notes", {
    summary: "Leave a note for the next session, or for one feature's",
    body: ProjectNote,
    answers: { 200: ProjectView },
    handle: async (call) => (await projects(call)).note(call.params.projectId, call.body),
  }),
];
