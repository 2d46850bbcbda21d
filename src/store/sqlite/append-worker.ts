// The thread of `AppendThread`. Each message is a batch of appends, and its answer comes once they are synced.

import { on } from "node:events";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import type { Answer, Batch } from "./append-thread.js";
import { Connection } from "./connection.js";
import { LogWriter } from "./log-writer.js";
import { SessionRows } from "./session-rows.js";

const port = parentPort as MessagePort;
const connection = await Connection.open(workerData);
// A crowd writes the same pages again and again, so a late checkpoint copies fewer.
connection.db.pragma("wal_autocheckpoint = 1900");
let time = 0;
const writer = new LogWriter(connection, new SessionRows(connection), () => time);

// An answer to no batch says that the thread is ready.
port.postMessage([] satisfies Answer);
for await (const [{ now, appends }] of on(port, "message") as AsyncIterable<[Batch]>) {
  time = now;
  const written = appends.map((append) => connection.write(() => writer.append(...append)).catch(() => undefined));
  port.postMessage((await Promise.all(written)) satisfies Answer);
}
