import { hasCode } from "../../base/errors.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { Appended, AppendOptions } from "../store.js";
import type { Database, Transaction } from "./database.js";
import { lostRace } from "./errors.js";
import type { LogWriter } from "./log-writer.js";
import type { Notices } from "./notices.js";
import { hasLanded, planAppend, type QuickAppend, quickAppends } from "./quick-appends.js";
import { lockRecord } from "./records.js";
import type { SessionRows } from "./session-rows.js";

/** Appends in a shared statement where it can, and otherwise in a transaction. Either way, watchers hear of it. */
export class Appender {
  private readonly quick: ReturnType<typeof quickAppends>;

  constructor(
    private readonly database: Database,
    private readonly rows: SessionRows,
    private readonly writer: LogWriter,
    private readonly notices: Notices,
    private readonly now: () => number,
  ) {
    this.quick = quickAppends(database.on(database.pool), notices);
  }

  append(session: string, events: readonly SessionEvent[], options: AppendOptions): Promise<Appended> {
    const isHolder = options.epoch !== undefined;
    // A step's result can't be recomputed, so the lease holder retries through a short database outage.
    const deadline = performance.now() + (isHolder ? this.database.leaseMs : 0);
    return this.database.inOrder(session, async () => {
      const known = this.rows.lastSeen(session);
      const planned = known && planAppend(known, events, this.now(), options);
      let inDoubt: QuickAppend | undefined;
      try {
        const written = planned && (await this.quick.add(planned));
        if (written) return this.landed(planned, written.announced);
      } catch (error) {
        // Any other failure rolled the batch back, and the transaction finds out whose it was.
        if (hasCode(error, "unavailable") && !lostRace(error)) inDoubt = planned;
        if (inDoubt && !isHolder) {
          this.notices.changedByHolder(session);
          throw error;
        }
      }
      this.rows.forget(session);
      const work = async (sql: Transaction): Promise<Appended> => {
        if (inDoubt && (await hasLanded(sql, inDoubt))) return this.resultOf(inDoubt);
        await lockRecord(sql, options.ifRecord);
        return this.writer.append(sql, session, events, options);
      };
      const writing = this.database.transaction(work, deadline);
      // Notify after a failure too: a commit whose answer was lost may have happened.
      const appended = await writing.finally(() => isHolder && this.notices.changedByHolder(session));
      if (appended.kind !== "appended") return appended;
      if (appended.entries.length > 0) this.notices.announce(session);
      for (const other of options.also ?? []) this.notices.announce(other.session);
      return appended;
    });
  }

  private landed(append: QuickAppend, announced: boolean): Appended {
    const { log, header, json } = append;
    this.rows.remember({ log, header, json });
    this.notices.announce(header.id, header.head);
    if (!announced) this.notices.changedByHolder(header.id, header.head);
    return this.resultOf(append);
  }

  private resultOf({ log, entries, header }: QuickAppend): Appended {
    this.writer.grown.add(log);
    return { kind: "appended", entries, header };
  }
}
