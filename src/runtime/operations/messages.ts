import type { ListMessages } from "../../api/requests.js";
import type { Sessions } from "../../api/sessions.js";
import { applyEntry, messageFrom } from "../../api/transcript.js";
import type { Call, Message, MessagePage } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { LEFT_OPEN } from "../../session/format/calls.js";
import type { Entry, EntryType } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import { entryAt } from "../log/contents.js";
import { pinsOf } from "../log/load-state.js";
import { queueOf } from "./queue.js";

const DEFAULT_PAGE = 100;
const ENTRIES_AT_ONCE = 200;

const RESULTS: readonly EntryType[] = ["call_deferred", "call_finished"];
const SHOWN: readonly EntryType[] = [
  ...RESULTS,
  ...(["input", "delivered", "said", "reply", "notice", "compacted", "cleared", "rewound", "run_ended"] as const),
  ...(["recovered", "woke", "exec_finished", "outgoing_settled"] as const),
];

/** The current branch, newest first: a rewind is a jump over what it abandoned. */
async function* branchBackwards({ store }: Engine, header: Header, start: number): AsyncIterable<Entry> {
  for (let before = start; before > 1; ) {
    const page = await store.read(header.id, { before, newestFirst: true, limit: ENTRIES_AT_ONCE, types: SHOWN });
    before = page.at(-1)?.seq ?? 0;
    for (const entry of page) {
      if (entry.type === "rewound" && entry.scope !== "files") {
        before = entry.to + 1;
        break;
      }
      // A queued input shows where it was delivered, unless it is still waiting.
      if (entry.type !== "input" || !entry.queued || queueOf(header).some(({ seq }) => seq === entry.seq)) yield entry;
    }
  }
}

/** The results from `from` on that the current branch holds, for a page that ends between a reply and its results. */
async function resultsFrom({ store }: Engine, { id, head }: Header, from: number): Promise<Entry[]> {
  let end = head;
  for (const entry of await store.read(id, { after: from, newestFirst: true, types: ["rewound"] })) {
    if (entry.type === "rewound" && entry.scope !== "files" && entry.seq <= end) end = entry.to;
  }
  const [next] = await store.read(id, { after: from - 1, before: end + 1, limit: 1, types: ["reply", "run_ended"] });
  return store.read(id, { after: from - 1, before: next?.seq ?? end + 1, types: RESULTS });
}

function asItStands(message: Message, header: Header, pins: ReadonlySet<number>): Message {
  const isLeftOpen = ({ id, status }: Call): boolean =>
    status === "pending" && !header.run?.calls.some((call) => call.id === id);
  const calls = message.calls?.map(
    (call): Call => (isLeftOpen(call) ? { ...call, status: "interrupted", output: LEFT_OPEN } : call),
  );
  const stands = { ...message, ...(calls && { calls }), ...(pins.has(message.seq) && { pinned: true }) };
  if (header.held?.some(({ seq }) => seq === message.seq)) return { ...stands, held: true, steers: undefined };
  const waiting = header.inbox.find(({ seq }) => seq === message.seq);
  return message.steers && waiting?.delivery !== "steer" ? { ...stands, steers: undefined } : stands;
}

async function queuedBesides(engine: Engine, header: Header, page: readonly Message[]): Promise<Message[]> {
  const others = queueOf(header).filter(({ seq }) => !page.some((message) => message.seq === seq));
  const entries = await Promise.all(others.map(({ seq }) => entryAt(engine, header.id, seq)));
  return entries.flatMap((entry) => (entry && messageFrom(entry)) ?? []).sort((a, b) => a.seq - b.seq);
}

export async function messagesOf(engine: Engine, header: Header, query: ListMessages): Promise<MessagePage> {
  const { limit = DEFAULT_PAGE } = query;
  const start = Math.min(query.before ?? Infinity, header.head + 1);
  const entries: Entry[] = [];
  let count = 0;
  for await (const entry of branchBackwards(engine, header, start)) {
    if (messageFrom(entry) && ++count > limit) break;
    if (count < limit || messageFrom(entry)) entries.push(entry);
  }
  let page = entries.reverse().reduce(applyEntry, []);
  if (start <= header.head && page.some(({ calls }) => calls?.some(({ status }) => status === "pending"))) {
    page = (await resultsFrom(engine, header, start)).reduce(applyEntry, page);
  }
  const pins = new Set((await pinsOf(engine, header)).map(({ seq }) => seq));
  const messages = page.map((message) => asItStands(message, header, pins));
  const queued = start > header.head ? await queuedBesides(engine, header, page) : [];
  return {
    messages,
    next: count > limit ? (messages[0]?.seq ?? null) : null,
    head: header.head,
    ...(queued.length > 0 && { queued: queued.map((message) => asItStands(message, header, pins)) }),
  };
}

export async function contentOf(
  engine: Engine,
  { id }: Header,
  seq: number,
  index?: number,
): ReturnType<Sessions["content"]> {
  const entry = await entryAt(engine, id, seq);
  if (entry && index === undefined && "output" in entry) {
    const bytes = entry.blob ? await engine.blobs.get(entry.blob) : Buffer.from(entry.output);
    return { bytes, mediaType: "text/plain", name: `output-${seq}.txt` };
  }
  const files = entry && ("attachments" in entry ? entry.attachments : "media" in entry ? entry.media : undefined);
  const file = files?.[index ?? 0];
  if (!file)
    throw new PerdureError("not_found", `Entry ${seq} has no ${index === undefined ? "output" : `file ${index}`}.`);
  return { bytes: await engine.blobs.get(file.blob), mediaType: file.mediaType, name: file.name };
}
