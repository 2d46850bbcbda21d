import { z } from "zod";
import * as requests from "../../api/requests.js";
import * as views from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { Seq } from "../../session/format/content.js";
import { changesOf } from "../changes.js";
import type { Frame } from "../event-stream.js";
import { readSeq } from "../query.js";
import { type Mounted, route } from "../route.js";

async function* framesOf(items: AsyncIterable<{ type: string; seq?: number }>): AsyncGenerator<Frame> {
  for await (const item of items) yield { id: item.seq, event: item.type, data: JSON.stringify(item) };
}

export const sessionRoutes: readonly Mounted[] = [
  route("POST", "/v1/sessions", {
    id: "create",
    summary: "Create a session. Only the admin may choose `cwd`",
    body: requests.CreateSession,
    answers: { 201: views.Session },
    handle: ({ sessions, body }) => sessions.create(body),
  }),
  route("GET", "/v1/sessions", {
    id: "list",
    summary: "List sessions, most recently updated first",
    query: requests.ListSessions,
    answers: { 200: views.SessionPage },
    handle: ({ sessions, query }) => sessions.list(query),
  }),
  route("GET", "/v1/changes", {
    id: "changes",
    summary: "Follow changes to the list of sessions",
    answers: { 200: { events: "changes" } },
    handle: ({ host, owner, stream }) => stream((signal) => framesOf(changesOf(host, owner, signal))),
  }),
  route("GET", "/v1/search", {
    id: "search",
    summary: "Search the text of all sessions",
    query: z.object({ q: z.string(), limit: z.number().int().min(1).max(1000).optional() }),
    answers: { 200: () => z.object({ hits: z.array(views.Hit) }) },
    handle: async ({ sessions, query: { q, ...options } }) => ({ hits: await sessions.search(q, options) }),
  }),
  route("GET", "/v1/sessions/:id", {
    id: "get",
    summary: "Read a session, without waking it",
    answers: { 200: views.Session },
    handle: ({ sessions, params }) => sessions.get(params.id),
  }),
  route("PATCH", "/v1/sessions/:id", {
    id: "update",
    summary: "Rename or configure a session",
    body: requests.UpdateSession,
    answers: { 200: views.Session },
    handle: ({ sessions, params, body }) => sessions.update(params.id, body),
  }),
  route("DELETE", "/v1/sessions/:id", {
    id: "delete",
    summary: "Delete a session and its sub-agents. Its forks stay whole",
    answers: { 204: null },
    handle: ({ sessions, params }) => sessions.delete(params.id),
  }),
  route("POST", "/v1/sessions/:id/messages", {
    id: "send",
    summary: "Send a message: 202 once it is stored, or with `wait=true` 200 when its run ends or waits",
    query: z.object({ wait: z.boolean().optional() }),
    body: requests.NewMessage,
    answers: { 200: views.RunResult, 202: () => z.object({ seq: Seq }) },
    status: (query) => (query.wait ? 200 : 202),
    async handle({ sessions, params, query, body, untilStopping }) {
      if (!query.wait) return sessions.send(params.id, body);
      const { id } = await sessions.get(params.id);
      const { seq } = await sessions.send(id, body);
      const signal = untilStopping();
      return sessions.wait(id, { input: seq, signal }).catch((error) => {
        const cause = signal.aborted ? signal.reason : error;
        if (!(cause instanceof PerdureError) || cause.code !== "unavailable") throw cause;
        const advice = `Do not send it again: POST {"input": ${seq}} to /v1/sessions/${id}/wait.`;
        throw new PerdureError("unavailable", `The message is stored, but the wait for it was cut short. ${advice}`);
      });
    },
  }),
  route("GET", "/v1/sessions/:id/messages", {
    id: "messages",
    summary: "Read the newest page of messages, oldest first",
    query: requests.ListMessages,
    answers: { 200: views.MessagePage },
    handle: ({ sessions, params, query }) => sessions.messages(params.id, query),
  }),
  route("GET", "/v1/sessions/:id/events", {
    id: "follow",
    summary: "Follow the log from `after`, or from a `Last-Event-ID` header, which takes precedence",
    query: z.object({ after: Seq.optional() }),
    answers: { 200: { events: "session" } },
    async handle({ sessions, params, query, header, stream }) {
      const last = header("last-event-id");
      const after = last ? readSeq(last, "Last-Event-ID") : query.after;
      return stream((signal) => framesOf(sessions.follow(params.id, { after, signal })));
    },
  }),
  route("POST", "/v1/sessions/:id/wait", {
    id: "wait",
    summary: "Wait for the run that took `input`, or finish whatever is under way",
    body: z.strictObject({ input: Seq.optional(), tasks: z.boolean().optional() }),
    answers: { 200: views.RunResult },
    handle: ({ sessions, params, body, untilStopping }) =>
      sessions.wait(params.id, { ...body, signal: untilStopping() }),
  }),
  route("POST", "/v1/sessions/:id/cancel", {
    id: "cancel",
    summary: "Stop the current run",
    answers: { 200: views.Session },
    handle: ({ sessions, params }) => sessions.cancel(params.id),
  }),
  route("POST", "/v1/sessions/:id/pending/:pendingId", {
    id: "settle",
    summary: "Approve, deny or answer. A repeat changes nothing",
    body: requests.Settlement,
    answers: { 200: views.Session },
    handle: ({ sessions, params, body }) => sessions.settle(params.id, params.pendingId, body),
  }),
  route("POST", "/v1/sessions/:id/sleep", {
    id: "sleep",
    summary: "End a session's processes now",
    answers: { 200: views.Session },
    handle: ({ sessions, params }) => sessions.sleep(params.id),
  }),
];
