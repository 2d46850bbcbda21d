import { createHash } from "node:crypto";
import { z } from "zod";
import { Seq } from "../../../session/format/content.js";
import type { EventOf } from "../../../session/format/events.js";
import type { Header } from "../../../session/format/state.js";
import type { Store } from "../../../store/store.js";
import { entriesOf } from "../../shared/helpers.js";
import type { Message } from "../read/turns.js";

// Each batch of an import ends in an entry that lists its messages. They share a commit, so after a crash the log
// itself tells what is left to import.

export const IMPORT_TOPIC = "import";

const Progress = z.object({
  /** The digest of the first message, which tells apart two conversations that have one id. */
  opening: z.number(),
  /** How many records the source had. Sources only grow. */
  records: z.number(),
  /** These messages replace the known ones from this index on. */
  from: Seq,
  digests: z.array(z.number()),
  /** The seq of each message's last entry. */
  ends: z.array(Seq),
});
export type Progress = z.infer<typeof Progress>;

export function progressEvent(progress: Progress, at: number): EventOf<"annotated"> {
  return { type: "annotated", topic: IMPORT_TOPIC, data: progress, at };
}

/** Leaves out usage, which can arrive after its reply, and what differs between two readings of one message. */
export function digestOf(message: Message): number {
  const json = JSON.stringify({ ...message, usage: undefined, finish: undefined, keepPosition: undefined });
  return createHash("sha256").update(json).digest().readUIntBE(0, 6);
}

/** Merges all of a session's progress entries. */
export async function readProgress(store: Pick<Store, "read">, header: Header): Promise<Progress | undefined> {
  let all: Progress | undefined;
  for await (const entry of entriesOf(store, header, ["annotated"])) {
    const batch = entry.type === "annotated" && entry.topic === IMPORT_TOPIC && Progress.safeParse(entry.data).data;
    if (!batch) continue;
    all ??= { ...batch, from: 0, digests: [], ends: [] };
    all.records = batch.records;
    all.digests.splice(batch.from, Infinity, ...batch.digests);
    all.ends.splice(batch.from, Infinity, ...batch.ends);
  }
  return all;
}
