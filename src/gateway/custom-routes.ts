import { z } from "zod";
import * as requests from "../api/requests.js";
import * as views from "../api/views.js";
import { hasCode, PerdureError } from "../base/errors.js";
import { Seq } from "../session/format/content.js";
import type { Frame } from "./event-stream.js";
import { PROJECT_ROUTES } from "./project-routes.js";
import { readSeq } from "./query.js";
import { type Mounted, routesUnder } from "./route.js";

/** Types that no browser runs. Anything else, such as HTML or SVG, goes out as plain bytes. */
const INERT = /^(image\/(png|jpeg|gif|webp)|text\/plain|application\/json)$/;

function download({ bytes, mediaType, name }: { bytes: Uint8Array; mediaType: string; name: string }): Response {
  const escaped = encodeURIComponent(name.toWellFormed()).replace(
    /['()*]/g,
    (char) => `%${char.charCodeAt(0).toString(16)}`,
  );
  return new Response(bytes, {
    headers: {
      "content-type": INERT.test(mediaType) ? mediaType : "application/octet-stream",
      "content-length": String(bytes.length),
      "content-disposition": `attachment; filename*=UTF-8''${escaped}`,
      "perdure-media-type": encodeURI(mediaType.toWellFormed()),
    },
  });
}

async function* framesOf(items: AsyncIterable<{ type: string; seq?: number }>): AsyncGenerator<Frame> {
  for await (const item of items) yield { id: item.seq, event: item.type, data: JSON.stringify(item) };
}

const sessionsRoute = routesUnder("Sessions");
const contextRoute = routesUnder("Context");

/** The routes that are more than one plain call of `Sessions` or `Admin`. */
export const CUSTOM_ROUTES: readonly Mounted[] = [
  sessionsRoute("changes", "GET", "/v1/changes", {
    summary: "Follow changes to the list of sessions",
    answers: { 200: { events: "changes" } },
    handle: ({ sessions, stream }) => stream((signal) => framesOf(sessions.changes(signal))),
  }),
  sessionsRoute("search", "GET", "/v1/search", {
    summary: "Search the text of all sessions",
    query: z.object({ q: z.string(), limit: z.number().int().min(1).max(1000).optional() }),
    answers: { 200: () => z.object({ hits: z.array(views.Hit) }) },
    handle: async ({ sessions, query: { q, ...options } }) => ({ hits: await sessions.search(q, options) }),
  }),
  sessionsRoute("send", "POST", "/v1/sessions/:id/messages", {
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
        if (!hasCode(cause, "unavailable")) throw cause;
        const advice = `Do not send it again: POST {"input": ${seq}} to /v1/sessions/${id}/wait.`;
        throw new PerdureError("unavailable", `The message is stored, but the wait for it was cut short. ${advice}`);
      });
    },
  }),
  sessionsRoute("follow", "GET", "/v1/sessions/:id/events", {
    summary:
      "Follow the log from `after`, or from a `Last-Event-ID` header, which takes precedence. `progress` adds how calls are going",
    query: z.object({ after: Seq.optional(), progress: z.boolean().optional() }),
    answers: { 200: { events: "session" } },
    async handle({ sessions, params, query, header, stream }) {
      const last = header("last-event-id");
      const after = last ? readSeq(last, "Last-Event-ID") : query.after;
      return stream((signal) => framesOf(sessions.follow(params.id, { after, signal, progress: query.progress })));
    },
  }),
  sessionsRoute("wait", "POST", "/v1/sessions/:id/wait", {
    summary: "Wait for the run that took `input`, or finish whatever is under way",
    body: z.strictObject({ input: Seq.optional(), tasks: z.boolean().optional() }),
    answers: { 200: views.RunResult },
    handle: ({ sessions, params, body, untilStopping }) =>
      sessions.wait(params.id, { ...body, signal: untilStopping() }),
  }),
  contextRoute("pin", "PUT", "/v1/sessions/:id/pins/:seq", {
    summary: "Keep a message word for word through compactions",
    answers: { 200: views.Session },
    handle: async ({ sessions, params }) => sessions.pin(params.id, readSeq(params.seq, "seq"), true),
  }),
  contextRoute("unpin", "DELETE", "/v1/sessions/:id/pins/:seq", {
    summary: "Unpin a message",
    answers: { 200: views.Session },
    handle: async ({ sessions, params }) => sessions.pin(params.id, readSeq(params.seq, "seq"), false),
  }),
  contextRoute("content", "GET", "/v1/sessions/:id/content/:seq", {
    summary: "Download an entry's whole output, or its attachment at `index`",
    query: z.object({ index: z.number().int().nonnegative().optional() }),
    answers: { 200: "bytes" },
    handle: async ({ sessions, params, query }) =>
      download(await sessions.content(params.id, readSeq(params.seq, "seq"), query.index)),
  }),
  ...PROJECT_ROUTES,
];
