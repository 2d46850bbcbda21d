import { z } from "zod";
import type { Host } from "../../runtime/host.js";
import { Seq } from "../../session/format/content.js";
import type { Entry } from "../../session/format/events.js";
import { Pending } from "../../session/format/state.js";
import { Metadata } from "./fields.js";
import type { Place } from "./ids.js";
import { Setup } from "./response-object.js";

export const RESPONSE = "openai.response";
/** Follows a marker whose request was then refused. */
export const WITHDRAWN = "openai.withdrawn";

/** The entry that begins a response. All else about it is read from the entries that follow. This is stored data. */
export const Marker = z.object({
  version: z.literal(1),
  /** A fork inherits markers that are not its own. */
  session: z.string(),
  model: z.string(),
  previous: z.string().nullable(),
  inConversation: z.boolean(),
  background: z.boolean(),
  metadata: Metadata,
  /** The setup itself, or the marker that holds it, since most requests repeat the last one's. */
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
export type Marker = z.infer<typeof Marker>;
export type PlacedMarker = Marker & Place & { at: number };

function markerIn(entry: Entry | undefined): PlacedMarker | undefined {
  if (entry?.type !== "annotated" || entry.topic !== RESPONSE) return undefined;
  const { data } = Marker.safeParse(entry.data);
  return data && { ...data, seq: entry.seq, at: entry.at };
}

export async function markerAt(host: Host, { session, seq }: Place): Promise<PlacedMarker | undefined> {
  return markerIn((await host.entries(session, { after: seq - 1, before: seq + 1 }))[0]);
}

export async function setupOf(
  host: Host,
  session: string,
  marker: PlacedMarker,
): Promise<{ setup: Setup; at: number }> {
  const holder = typeof marker.setup === "number" ? await markerAt(host, { session, seq: marker.setup }) : marker;
  if (typeof holder?.setup !== "object") throw new Error(`Entry ${marker.seq} of ${session} names no setup.`);
  return { setup: holder.setup, at: holder.seq };
}

const PAGE = 20;

/** The markers after `after`, newest first. */
export async function* markersOf(
  host: Host,
  session: string,
  after = 0,
): AsyncGenerator<PlacedMarker & { withdrawn: boolean }> {
  const withdrawn = new Set<unknown>();
  for (let before: number | undefined, full = true; full; ) {
    const page = await host.entries(session, { after, before, newestFirst: true, limit: PAGE, types: ["annotated"] });
    for (const entry of page) {
      if (entry.type === "annotated" && entry.topic === WITHDRAWN) withdrawn.add(entry.data.marker);
      const marker = markerIn(entry);
      if (marker) yield { ...marker, withdrawn: withdrawn.has(marker.seq) };
    }
    before = page.at(-1)?.seq;
    full = page.length === PAGE;
  }
}
