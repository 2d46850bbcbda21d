import type { ProgressItem, StreamItem } from "../../api/views.js";
import { hasCode } from "../../base/errors.js";
import { Wakeup } from "../../base/wakeup.js";
import { withoutState } from "../../session/format/event-table.js";
import type { Entry, EntryType } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import type { Draft } from "../log/live.js";
import { ProgressQueue } from "./follow-progress.js";

const PAGE = 100;
const DRAFT_ENDINGS: readonly EntryType[] = ["reply", "model_failed", "recovered", "run_ended"];

/** Undefined once the session is deleted or the runtime has closed. */
async function pageAfter(engine: Engine, session: string, after: number): Promise<Entry[] | undefined> {
  try {
    return await engine.store.read(session, { after, limit: PAGE });
  } catch (error) {
    if (engine.live.ended || hasCode(error, "not_found")) return undefined;
    throw error;
  }
}

/** It reads from the log at the reader's pace and buffers nothing, so a slow reader costs one page. */
export async function* follow(
  engine: Engine,
  header: Header,
  { after, signal, progress }: { after: number; signal?: AbortSignal; progress?: boolean },
): AsyncIterable<StreamItem | ProgressItem> {
  const { id } = header;
  const wakeup = new Wakeup();
  let cursor = Math.min(after, header.head);
  let behind = true;
  let caughtUp = false;
  let lastEnding = 0;
  let writing = undefined as { draft: Draft; sent: number } | undefined;
  const stopListening = engine.live.listen(id, {
    changed() {
      behind = true;
      wakeup.notify();
    },
    drafted(draft) {
      if (draft !== writing?.draft) writing = { draft, sent: 0 };
      wakeup.notify();
    },
  });
  const queue = progress ? new ProgressQueue(engine, header, wakeup.notify) : undefined;
  signal?.addEventListener("abort", wakeup.notify);
  try {
    if (writing) {
      const range = { after: writing.draft.after, before: cursor + 1, limit: 1, types: DRAFT_ENDINGS };
      lastEnding = (await engine.store.read(id, range))[0]?.seq ?? 0;
    }
    while (!signal?.aborted && !engine.live.ended) {
      if (writing && writing.draft.after < lastEnding) writing = undefined;
      const delta = caughtUp && writing && writing.draft.after <= cursor && writing.draft.deltas[writing.sent];
      if (writing && delta) {
        writing.sent++;
        yield { type: "delta", ...delta };
      } else if (behind) {
        behind = false;
        const page = await pageAfter(engine, id, cursor);
        if (!page) return;
        if (page.length === PAGE) behind = true;
        for (const entry of page) {
          if (signal?.aborted) return;
          cursor = entry.seq;
          if (DRAFT_ENDINGS.includes(entry.type)) lastEnding = entry.seq;
          if (entry.seq > header.head) queue?.see(entry);
          yield withoutState(entry);
        }
        if (caughtUp || page.length === PAGE) continue;
        caughtUp = true;
        yield { type: "caught_up", head: cursor };
      } else if (queue && !queue.isEmpty) {
        const item = await queue.take();
        if (item) yield item;
      } else {
        await wakeup.wait(Infinity, { keepAlive: true });
      }
    }
  } finally {
    stopListening();
    queue?.close();
    signal?.removeEventListener("abort", wakeup.notify);
  }
}
