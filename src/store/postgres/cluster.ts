import { messageOf } from "../../base/errors.js";
import { nodeName } from "../node-name.js";
import type { Peers } from "../peers.js";
import type { Waker } from "../waker.js";
import { openPostgresStore, type PostgresOptions, type PostgresStore } from "./index.js";
import { DbosWaker } from "./waker.js";

function peersOf({ database, notices, heartbeat, rows }: PostgresStore, node: string): Peers {
  const first = async (text: string, values: unknown[]): Promise<string | undefined> =>
    (await database.prepared<{ id: string }>(text, values))[0]?.id;
  const alive = "SELECT id FROM holders WHERE expires_at > clock_timestamp()";
  return {
    node,
    holderOf: (session) => rows.holderOf(session),
    servingOn: (other) => first(`${alive} AND serving_on = $1 ORDER BY expires_at DESC`, [other]),
    seemsAway: (other) => !heartbeat.servingNodes.has(other),
    isAlive: async (process) => (await first(`${alive} AND id = $1`, [process])) !== undefined,
    send: (to, message) => notices.send(to, message),
    listen: (types, listener) =>
      void notices.events.on(
        "message",
        (message, from) => types.includes(Object(message).type) && listener(message, from),
      ),
    onContact: (listener) => void heartbeat.events.on("contact", listener),
  };
}

/** The parts that a node works with. */
export async function openCluster(
  url: string,
  home: string,
  options: PostgresOptions,
): Promise<{ store: PostgresStore; waker: Waker; peers: Peers }> {
  const node = nodeName(home);
  const store = await openPostgresStore(url, options);
  return {
    store,
    waker: new DbosWaker(store, node, (error) => options.warn?.(messageOf(error))),
    peers: peersOf(store, node),
  };
}
