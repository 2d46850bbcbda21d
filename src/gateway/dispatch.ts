import type { LocalAdmin, LocalRuntime } from "../api/local-admin.js";
import { PerdureError } from "../base/errors.js";
import { validate } from "../base/validate.js";
import { settlesWithin } from "../base/wait.js";
import { HEARTBEAT, HEARTBEAT_MS } from "../client/protocol.js";
import { ADMIN } from "../session/format/state.js";
import { abortWith } from "./abort.js";
import { readJson } from "./body.js";
import type { Exchange } from "./env.js";
import { explain } from "./errors.js";
import { eventStream, pulledBody } from "./event-stream.js";
import { readQuery } from "./query.js";
import type { Call, Mounted } from "./route.js";
import type { Services } from "./services.js";

async function callOf(route: Mounted, c: Exchange, runtime: LocalRuntime, services: Services): Promise<Call> {
  const owner = c.get("owner");
  if (route.adminOnly && owner !== ADMIN) throw new PerdureError("forbidden", "Only the admin may use this route.");
  const query = readQuery(route.query, new URL(c.req.url).searchParams);
  const body = route.body && validate(route.body, await readJson(c, services.settings.limits), "request");
  const lifetime = c.get("lifetime");
  lifetime.signal.throwIfAborted();
  const untilStopping = (): AbortSignal => abortWith(lifetime, services.stopping);
  return {
    params: c.req.param(),
    query,
    body,
    header: (name) => c.req.header(name),
    sessions: runtime.sessions(owner),
    get admin(): LocalAdmin {
      return runtime.admin(owner);
    },
    settings: services.settings,
    basePath: services.basePath,
    signal: lifetime.signal,
    stopping: services.stopping,
    untilStopping,
    stream(frames): Promise<Response> {
      const signal = untilStopping();
      return eventStream(frames(signal), { signal, onError: (error) => explain(error, services.logger) });
    },
    explain: (error) => explain(error, services.logger).error.message,
    endRevokedRequests: () => services.auth.recheck(),
  };
}

function lateAnswer(work: Promise<unknown>, services: Services): Response {
  const rest = [
    work.then(
      (result) => JSON.stringify({ result }),
      (error) => JSON.stringify(explain(error, services.logger)),
    ),
  ];
  return new Response(
    pulledBody(async () => rest.pop(), " "),
    { headers: { "content-type": "application/json", "preference-applied": HEARTBEAT, "x-accel-buffering": "no" } },
  );
}

/** Checks a request against its route, runs it, and encodes the answer. */
export async function dispatch(
  route: Mounted,
  c: Exchange,
  runtime: LocalRuntime,
  services: Services,
): Promise<Response> {
  const call = await callOf(route, c, runtime, services);
  const work = route.handle(call).catch((error) => {
    throw call.signal.aborted && !(error instanceof PerdureError) ? call.signal.reason : error;
  });
  const status = route.status?.(call.query) ?? Number(Object.keys(route.answers)[0]);
  const answer = route.answers[status];
  const isJson = answer !== "bytes" && !(answer && "events" in answer);
  if (isJson && c.req.header("prefer") === HEARTBEAT && !(await settlesWithin(work, HEARTBEAT_MS)))
    return lateAnswer(work, services);
  const result = await work;
  if (result instanceof Response) return result;
  return answer === null ? new Response(null, { status }) : c.env.json(JSON.stringify(result), status);
}
