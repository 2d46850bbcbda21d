import type { LocalSessions } from "../../api/local-sessions.js";
import type { StreamItem } from "../../api/views.js";
import type { Entry, EntryOf, EntryType } from "../../session/format/events.js";
import { messageIdIn } from "./protocol.js";

export type Opening = EntryOf<"input" | "delivered" | "said">;

/** An input where it entered the conversation, and what followed it. */
export interface Turn {
  opening: Opening;
  entries: Entry[];
}

const PAGE = 200;

const OPENINGS: readonly EntryType[] = ["input", "delivered", "said"];

export function opensTurn(item: StreamItem): item is Opening {
  return item.type === "delivered" || item.type === "said" || (item.type === "input" && !item.queued);
}

/** The `seq` that acknowledged the input. */
export function inputOf(opening: Opening): number {
  return opening.type === "delivered" ? opening.input : opening.seq;
}

/** The client's own id for the message, if it came from `useChat`. */
export async function clientIdOf(
  sessions: LocalSessions,
  session: string,
  opening: Opening,
): Promise<string | undefined> {
  const [input] =
    opening.type === "delivered" ? await sessions.entries(session, { after: opening.input - 1, limit: 1 }) : [opening];
  return input?.type === "input" ? messageIdIn(input.key) : undefined;
}

export function userMessageId(input: number): string {
  return `input-${input}`;
}

export function answerId(input: number): string {
  return `answer-${input}`;
}

/** The current branch's turns, the newest first, with their entries of these types. */
export async function* turnsBackwards(
  sessions: LocalSessions,
  session: string,
  start: number,
  shown: readonly EntryType[] = [],
): AsyncGenerator<Turn, undefined> {
  const types = [...OPENINGS, "rewound", "cleared", ...shown] as const;
  let entries: Entry[] = [];
  for (let before = start; before > 1; ) {
    const page = await sessions.entries(session, { before, newestFirst: true, limit: PAGE, types });
    before = page.at(-1)?.seq ?? 0;
    for (const entry of page) {
      if (entry.type === "cleared") return;
      if (entry.type === "rewound" && entry.scope !== "files") {
        before = entry.to + 1;
        break;
      }
      if (!opensTurn(entry)) entries.push(entry);
      else {
        yield { opening: entry, entries: entries.reverse() };
        entries = [];
      }
    }
  }
}
