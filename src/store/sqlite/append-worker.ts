// The thread of `AppendThread`. Each message is a batch of appends, and its answer comes once they are synced.

import { on } from "node:events";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { type Answer, type Batch, withoutEvents } from "./append-messages.js";
import { Connection } from "./connection.js";
import { LogWriter } from "./log-writer.js";
import { SessionRows } from "./session-rows.js";

const port = parentPort as MessagePort;
const connection = await Connection.open(workerData);
// A crowd writes the same pages again and again, so a late checkpoint copies fewer.
connection.db.pragma("wal_autocheckpoint = 1900");
let time = 0;
const writer = new LogWriter(connection, new SessionRows(connection), () => time);

const reply = (answer: Answer): void => port.postMessage(JSON.stringify(answer));

// An answer to no batch says that the thread is ready.
reply([]);
for await (const [{ now, appends }] of on(port, "message") as AsyncIterable<[Batch]>) {
  time = now;
  const written = appends.map((append) =>
    connection.write(() => withoutEvents(writer.append(...append), append[1])).catch(() => null),
  );
  reply(await Promise.all(written));
}
