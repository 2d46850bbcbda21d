import { LEFT_OPEN } from "../../session/format/calls.js";
import type { Entry, EntryOf, SessionEvent } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";

/** Follows a log, and then ends the work that it leaves open, so that nothing runs until a person asks. */
export class UnfinishedWork {
  readonly #queued = new Map<number, EntryOf<"input">>();

  note(entry: Entry): void {
    if (entry.type === "input" && entry.queued) this.#queued.set(entry.seq, entry);
    else if (entry.type === "delivered") this.#queued.delete(entry.input);
  }

  /** Waiting messages enter the conversation, unanswered. */
  closing({ run, inbox, exec, compaction, pending, tasks }: Header, why: string): SessionEvent[] {
    const events: SessionEvent[] = [];
    for (const { id } of run?.calls ?? []) {
      events.push({ type: "call_finished", call: id, status: "interrupted", output: LEFT_OPEN });
    }
    if (exec !== undefined) events.push({ type: "exec_finished", command: exec, exitCode: null, output: "" });
    if (compaction) events.push({ type: "compaction_skipped" });
    for (const name of tasks) events.push({ type: "task_ended", name });
    for (const { seq } of inbox) {
      const input = this.#queued.get(seq);
      if (!input) continue;
      const { text, source, attachments, at } = input;
      events.push({ type: "delivered", text, source, attachments, input: seq, arrivedAt: at });
    }
    if (run || inbox.length > 0 || pending.length > 0) {
      const inputs = [...(run?.inputs ?? []), ...inbox.map(({ seq }) => seq)];
      events.push({ type: "run_ended", outcome: "cancelled", inputs, error: why });
    }
    return events;
  }
}
