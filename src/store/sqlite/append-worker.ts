// The thread of `AppendThread`. Each message is a batch of appends, and its answer comes once they are committed.

import { on } from "node:events";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { type PlannedAppend, writePlanned } from "./append-rows.js";
import type { Answer, Start } from "./append-thread.js";
import { Connection } from "./connection.js";
import { SYNC_AFTER_MS, syncWal } from "./late-syncs.js";
import { ThreadCommits } from "./thread-commits.js";

const port = parentPort as MessagePort;
const { path, memory }: Start = workerData;
const commits = new ThreadCommits(memory);
const connection = await Connection.open(path, { beforeLateCommit: () => commits.begin() });
// A crowd writes the same pages again and again, so a late checkpoint copies fewer.
connection.db.exec("PRAGMA wal_autocheckpoint = 4800; PRAGMA journal_size_limit = 25165824");
let timer: NodeJS.Timeout | undefined;
/** Logs whose latest plan was not written. The event loop will write that one, and those that follow it must not overtake. */
const refused = new Set<number>();

/** It may be rolled back, so it leaves `refused` alone. */
function writeAll(batch: readonly PlannedAppend[]): Answer {
  const latest = new Map<number, boolean>();
  return batch.map((planned) => {
    const { log, follows } = planned;
    const isWritten = (!follows || (latest.get(log) ?? !refused.has(log))) && writePlanned(connection, planned);
    latest.set(log, isWritten);
    return isWritten;
  });
}

/** What fails here stays noted, and the next read reports it. */
function settle(sync: () => void): void {
  clearTimeout(timer);
  timer = undefined;
  if (!commits.areSynced) connection.run(() => commits.coveredBy(sync)).catch(() => undefined);
}

// An answer to no batch says that the thread is ready.
port.postMessage([] satisfies Answer);
for await (const [batch] of on(port, "message") as AsyncIterable<[PlannedAppend[]]>) {
  const needsSync = !batch.every(({ syncsLate }) => syncsLate);
  const answer = await connection.write(() => writeAll(batch), needsSync).catch(() => batch.map(() => false));
  for (const [at, { log }] of batch.entries()) answer[at] ? refused.delete(log) : refused.add(log);
  commits.end();
  if (!needsSync) timer ??= setTimeout(settle, SYNC_AFTER_MS, () => syncWal(connection));
  // A synced commit has covered the late ones too, unless it wrote nothing.
  else if (answer.includes(true)) settle(() => {});
  port.postMessage(answer);
}
