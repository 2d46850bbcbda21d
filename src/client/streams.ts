import { createParser } from "eventsource-parser";
import type { Abortable, FollowOptions, SessionChange } from "../api/sessions.js";
import type { Followed } from "../api/views.js";
import { hasCode, PerdureError } from "../base/errors.js";
import { isOutage, type Pacer, pacer } from "./reconnect.js";
import { route } from "./routes.js";
import { idOf } from "./sessions.js";
import type { Call, Transport } from "./transport.js";

export type Connection = "connected" | "reconnecting";

export interface StreamOptions extends Abortable {
  /** Called each time that the state changes. */
  onConnection?: (state: Connection) => void;
}

/** One connection's items. It always ends by throwing, since a stream has no last item. */
async function* itemsOf<T>(transport: Transport, path: string, call: Call): AsyncGenerator<T> {
  const { headers, chunks } = await transport.open("GET", path, call);
  const decoder = new TextDecoder();
  const ready: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => ready.push(data) });
  for await (const chunk of chunks) {
    if (!headers.get("content-type")?.startsWith("text/event-stream")) throw transport.notAGateway("no event stream");
    parser.feed(decoder.decode(chunk, { stream: true }));
    for (const data of ready.splice(0)) {
      call.signal?.throwIfAborted();
      yield JSON.parse(data);
    }
  }
  throw new PerdureError("unavailable", "The gateway ended the event stream. Check that it is running.");
}

/** Joins connections into one stream, which ends on abort or when what it follows is deleted. */
async function* reconnecting<T>(
  transport: Transport,
  connect: () => AsyncIterable<T>,
  { signal, onConnection }: StreamOptions,
): AsyncGenerator<T> {
  let pace: Pacer | undefined;
  let state: Connection | undefined;
  let existed = false;
  const report = (now: Connection): void => {
    if (state !== now) onConnection?.(now);
    state = now;
  };
  while (!signal?.aborted) {
    try {
      for await (const item of connect()) {
        existed = true;
        pace = undefined;
        report("connected");
        yield item;
      }
    } catch (error) {
      if (signal?.aborted || (existed && hasCode(error, "not_found"))) return;
      if (isOutage(error)) report("reconnecting");
      pace ??= pacer(transport, signal);
      await pace(error);
    }
  }
}

export async function* follow<Progress extends boolean>(
  transport: Transport,
  session: string,
  options: StreamOptions & FollowOptions<Progress>,
): AsyncGenerator<Followed<Progress>> {
  const { signal, progress } = options;
  let { after } = options;
  let path: string | undefined;
  async function* connect(): AsyncGenerator<Followed<Progress>> {
    path ??= route`/v1/sessions/${await idOf(transport, session, signal)}/events`;
    yield* itemsOf(transport, path, { query: { after, progress: progress || undefined }, signal });
  }
  for await (const item of reconnecting(transport, connect, options)) {
    if ("seq" in item) after = item.seq;
    yield item;
  }
}

export function changes(transport: Transport, options: StreamOptions): AsyncIterable<SessionChange> {
  return reconnecting(transport, () => itemsOf(transport, "/v1/changes", { signal: options.signal }), options);
}
