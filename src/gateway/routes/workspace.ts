import { z } from "zod";
import * as requests from "../../api/requests.js";
import * as views from "../../api/views.js";
import { CommandResult, Diff, FileView, Job, ShellView } from "../../api/workspace-views.js";
import { Seq } from "../../session/format/content.js";
import { type Mounted, route } from "../route.js";

export const workspaceRoutes: readonly Mounted[] = [
  route("POST", "/v1/sessions/:id/exec", {
    id: "exec",
    summary: "Run a logged command in the session's sandbox, with no model. Hanging up stops it",
    body: requests.Exec,
    answers: { 200: () => CommandResult.extend({ seq: Seq }) },
    handle: ({ sessions, params, body, signal }) => sessions.exec(params.id, body, { signal }),
  }),
  route("POST", "/v1/sessions/:id/fork", {
    id: "fork",
    summary: "Fork the conversation, files and shell as they were after entry `at`",
    body: requests.Fork,
    answers: { 200: views.Session },
    handle: ({ sessions, params, body }) => sessions.fork(params.id, body),
  }),
  route("POST", "/v1/sessions/:id/rewind", {
    id: "rewind",
    summary: "Go back to just after entry `to`",
    body: requests.Rewind,
    answers: { 200: views.Rewound },
    handle: ({ sessions, params, body }) => sessions.rewind(params.id, body),
  }),
  route("GET", "/v1/sessions/:id/diff", {
    id: "diff",
    summary: "Compare the files with the session's start, with another session's, or with an entry's",
    query: requests.Compare,
    answers: { 200: Diff },
    handle: ({ sessions, params, query }) => sessions.diff(params.id, query),
  }),
  route("POST", "/v1/sessions/:id/apply", {
    id: "apply",
    summary: "Merge a fork's changes back. On a conflict nothing changes",
    body: requests.Apply,
    answers: { 200: views.Applied },
    handle: ({ sessions, params, body }) => sessions.apply(params.id, body),
  }),
  route("GET", "/v1/sessions/:id/state", {
    id: "state",
    summary: "Read a checkpoint's directory, variables and services",
    query: z.object({ at: Seq.optional() }),
    answers: { 200: ShellView },
    handle: ({ sessions, params, query }) => sessions.state(params.id, query.at),
  }),
  route("GET", "/v1/sessions/:id/files", {
    id: "file",
    summary: "Read a file or list a directory. With no `path`, the workspace's root",
    query: z.object({ path: z.string().max(4096).optional() }),
    answers: { 200: FileView },
    handle: ({ sessions, params, query }) => sessions.file(params.id, query.path ?? ""),
  }),
  route("GET", "/v1/sessions/:id/jobs", {
    id: "jobs",
    summary: "List services and tasks",
    answers: { 200: () => z.object({ jobs: z.array(Job) }) },
    handle: async ({ sessions, params }) => ({ jobs: await sessions.jobs(params.id) }),
  }),
  route("GET", "/v1/sessions/:id/jobs/:name/log", {
    id: "jobLog",
    summary: "Read a job's log",
    answers: { 200: () => z.object({ log: z.string() }) },
    handle: async ({ sessions, params }) => ({ log: await sessions.jobLog(params.id, params.name) }),
  }),
];
