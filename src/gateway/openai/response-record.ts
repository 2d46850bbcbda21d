import { z } from "zod";
import type { LocalSessions } from "../../api/local-sessions.js";
import { Seq } from "../../session/format/content.js";
import type { Entry } from "../../session/format/events.js";
import { Pending } from "../../session/format/state.js";
import { Metadata } from "./fields.js";
import type { LogPosition } from "./ids.js";
import { Setup } from "./response-object.js";

export const RESPONSE = "openai.response";
/** In older logs, it follows the record of a request that was then refused. Nothing writes it now. */
const WITHDRAWN = "openai.withdrawn";

/** The entry that begins a response. The rest is read from the entries that follow. This is a stored format. */
export const StoredResponse = z.object({
  version: z.literal(1),
  /** A fork inherits records that are not its own. */
  session: z.string(),
  model: z.string(),
  previous: z.string().nullable(),
  inConversation: z.boolean(),
  background: z.boolean(),
  metadata: Metadata,
  /** The setup itself, or the record that holds it, since most requests repeat the last one's. */
  setup: z.union([Setup, Seq]),
  /** The last reply of the waiting run that this response goes on with. */
  resumes: Seq.optional(),
  /** What still waits for a person after this request. */
  pending: z.array(Pending),
  /** Whether a message follows, with the response's id as its key. */
  sends: z.boolean(),
  /** Recognises this request's input when a client sends it again with more after it. */
  input: z.object({ length: z.number(), digest: z.string() }),
});
export type StoredResponse = z.infer<typeof StoredResponse>;
export type ResponseRecord = StoredResponse & LogPosition & { at: number };

export function recordIn(entry: Entry | undefined): ResponseRecord | undefined {
  if (entry?.type !== "annotated" || entry.topic !== RESPONSE) return undefined;
  const { data } = StoredResponse.safeParse(entry.data);
  return data && { ...data, seq: entry.seq, at: entry.at };
}

export async function recordAt(
  sessions: LocalSessions,
  { session, seq }: LogPosition,
): Promise<ResponseRecord | undefined> {
  return recordIn((await sessions.entries(session, { after: seq - 1, before: seq + 1 }))[0]);
}

export async function setupOf(
  sessions: LocalSessions,
  session: string,
  record: ResponseRecord,
): Promise<{ setup: Setup; at: number }> {
  const holder = typeof record.setup === "number" ? await recordAt(sessions, { session, seq: record.setup }) : record;
  if (typeof holder?.setup !== "object") throw new Error(`Entry ${record.seq} of ${session} names no setup.`);
  return { setup: holder.setup, at: holder.seq };
}

const PAGE = 20;

/** The records after `after`, newest first. */
export async function* recordsOf(
  sessions: LocalSessions,
  session: string,
  after = 0,
): AsyncGenerator<ResponseRecord & { withdrawn: boolean }> {
  const withdrawn = new Set<unknown>();
  for (let before: number | undefined, full = true; full; ) {
    const page = await sessions.entries(session, {
      after,
      before,
      newestFirst: true,
      limit: PAGE,
      types: ["annotated"],
    });
    for (const entry of page) {
      if (entry.type === "annotated" && entry.topic === WITHDRAWN) withdrawn.add(entry.data.marker);
      const record = recordIn(entry);
      if (record) yield { ...record, withdrawn: withdrawn.has(record.seq) };
    }
    before = page.at(-1)?.seq;
    full = page.length === PAGE;
  }
}
