// The thread of `AppendThread`. Each message is a batch of appends, and its answer comes once they are committed.

import { on } from "node:events";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { type Answer, type Batch, pack, type Start } from "./append-messages.js";
import { Connection } from "./connection.js";
import { maySyncLate, SYNC_AFTER_MS, syncWal } from "./late-syncs.js";
import { LogWriter } from "./log-writer.js";
import { SessionRows } from "./session-rows.js";
import { ThreadCommits } from "./thread-commits.js";

const port = parentPort as MessagePort;
const { path, memory }: Start = workerData;
const commits = new ThreadCommits(memory);
const connection = await Connection.open(path, { beforeLateCommit: () => commits.begin() });
// A crowd writes the same pages again and again, so a late checkpoint copies fewer.
connection.db.pragma("wal_autocheckpoint = 1900");
let time = 0;
let timer: NodeJS.Timeout | undefined;
const writer = new LogWriter(connection, new SessionRows(connection), () => time);

/** What fails here stays noted, and the next read reports it. */
function settle(sync: () => void): void {
  clearTimeout(timer);
  timer = undefined;
  if (!commits.areSynced) connection.run(() => commits.coveredBy(sync)).catch(() => undefined);
}

// An answer to no batch says that the thread is ready.
port.postMessage([] satisfies Answer);
for await (const [{ now, appends }] of on(port, "message") as AsyncIterable<[Batch]>) {
  time = now;
  const needsSync = !appends.every(([, , options]) => maySyncLate(options));
  const written = appends.map((append) =>
    connection.write(() => pack(writer.append(...append), append[1]), needsSync).catch(() => undefined),
  );
  const answer: Answer = await Promise.all(written);
  commits.end();
  if (!needsSync) timer ??= setTimeout(settle, SYNC_AFTER_MS, () => syncWal(connection));
  // A synced commit has covered the late ones too, unless it wrote nothing.
  else if (answer.some((packed) => packed?.kind === "appended" && packed.added.length > 0)) settle(() => {});
  port.postMessage(answer);
}
