import { createHash } from "node:crypto";
import { z } from "zod";
import { Seq } from "../../../session/format/content.js";
import type { EventOf } from "../../../session/format/events.js";
import type { Store } from "../../../store/store.js";
import type { Message } from "../read/turns.js";

// Each batch of an import ends in a mark that says which messages it holds. They share a commit, so after any crash
// the log itself tells what is still to do.

export const IMPORT_TOPIC = "import";

const Mark = z.object({
  /** Tells apart two conversations that have one id. */
  opening: z.number(),
  /** How many records the source had. Sources only grow. */
  records: z.number(),
  /** These messages replace the known ones from this index on. */
  from: Seq,
  digests: z.array(z.number()),
  /** The last entry of each. */
  ends: z.array(Seq),
});
export type Mark = z.infer<typeof Mark>;

export function markEvent(mark: Mark, at: number): EventOf<"annotated"> {
  return { type: "annotated", topic: IMPORT_TOPIC, data: mark, at };
}

/** Leaves out usage, which can arrive after its reply, and what differs between two readings of one message. */
export function digestOf(message: Message): number {
  const json = JSON.stringify({ ...message, usage: undefined, finish: undefined, keepPosition: undefined });
  return createHash("sha256").update(json).digest().readUIntBE(0, 6);
}

/** All of a session's marks as one. */
export async function readMarks(store: Pick<Store, "read">, session: string): Promise<Mark | undefined> {
  let all: Mark | undefined;
  for (let after = 0; ; ) {
    const entries = await store.read(session, { after, types: ["annotated"], limit: 100 });
    for (const entry of entries) {
      after = entry.seq;
      const mark = entry.type === "annotated" && entry.topic === IMPORT_TOPIC && Mark.safeParse(entry.data).data;
      if (!mark) continue;
      all ??= { ...mark, from: 0, digests: [], ends: [] };
      all.records = mark.records;
      all.digests.splice(mark.from, Infinity, ...mark.digests);
      all.ends.splice(mark.from, Infinity, ...mark.ends);
    }
    if (entries.length === 0) return all;
  }
}
