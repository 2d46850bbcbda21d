import type { History, Point } from "../../api/views.js";
import { oneLine } from "../../base/text.js";
import type { Entry, EntryOf, EntryType } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";

const ENTRIES_AT_ONCE = 200;
const LABEL_LENGTH = 100;
const TYPES: readonly EntryType[] = [
  ...(["created", "forked", "input", "delivered", "said", "run_ended", "checkpoint"] as const),
  ...(["exec_started", "exec_finished", "rewound", "cleared"] as const),
];

/** `keeps` is the last entry that a rewind stands on. One to a turn's last reply keeps that turn whole. */
type Found = Pick<Point, "seq" | "kind" | "label" | "to" | "scope"> & { at: number; keeps?: number };

const SAVED: Record<EntryOf<"checkpoint">["reason"], [Point["kind"], string]> = {
  hand_edits: ["hand_edits", "Your edits"],
  run: ["hand_edits", "Your edits"],
  task: ["files", "The files when a task ended"],
  sleep: ["files", "The files when the session slept"],
  import: ["files", "The imported files"],
  turn: ["files", "The files as the agent left them"],
  cut_off: ["files", "The files when an apply was cut off"],
};

/** Picks the points out of a log, read in order. */
class PointFinder {
  readonly found: Found[] = [];
  /** The first message of the turn that has not ended. Imported turns have no entry that ends them. */
  #turn: { label: string; at: number; isImported: boolean } | undefined;
  #command: EntryOf<"exec_started"> | undefined;
  #hasFiles = false;
  readonly #runEnds = new Set<number>();

  add(entry: Entry): void {
    const { seq, at } = entry;
    const point = (kind: Point["kind"], label: string): void => void this.found.push({ seq, at, kind, label });
    if (entry.type !== "said" || entry.source.kind === "person") this.endImportedTurn(seq - 1);
    switch (entry.type) {
      case "created":
        point("start", "The start");
        return;
      case "forked":
        this.#turn = this.#command = undefined;
        this.#hasFiles ||= entry.checkpoint !== null;
        point("fork", `Forked from ${entry.parent}`);
        return;
      case "input":
      case "delivered":
      case "said":
        if (entry.type === "input" && entry.queued) return;
        this.#turn ??= {
          label: entry.text || (entry.attachments?.[0]?.name ?? ""),
          at,
          isImported: entry.type === "said",
        };
        return;
      case "run_ended":
        point("turn", this.#turn?.label ?? "");
        this.#runEnds.add(seq);
        this.#turn = undefined;
        return;
      case "checkpoint":
        // A session's first snapshot is the files of its start.
        if (this.#hasFiles || entry.reason !== "run") point(...SAVED[entry.reason]);
        this.#hasFiles = true;
        return;
      case "exec_started":
        this.#command = entry;
        return;
      case "exec_finished":
        if (!this.#command?.operation) point("command", `$ ${entry.command}`);
        else if (entry.checkpoint) {
          this.#markTip(entry, "Before the apply");
          point("apply", entry.command);
        }
        this.#command = undefined;
        return;
      case "rewound": {
        const { to, scope } = entry;
        this.#markTip(entry, "Before the rewind");
        this.#command = undefined;
        const label = `Rewound ${scope === "all" ? "" : `the ${scope} `}to entry ${to}`;
        this.found.push({ seq, at, kind: "rewind", label, to, scope, keeps: this.#runEnds.has(to + 1) ? to + 1 : to });
        return;
      }
      case "cleared":
        point("clear", "The conversation was cleared");
        return;
    }
  }

  endImportedTurn(seq: number): void {
    if (!this.#turn?.isImported) return;
    this.found.push({ seq, at: this.#turn.at, kind: "turn", label: this.#turn.label });
    this.#turn = undefined;
  }

  /** The last entry before an operation is where its undo leads, so it is a point even if it ends nothing. */
  #markTip(end: Entry, label: string): void {
    const { seq, at } = this.#command ?? end;
    const before = this.found.findLastIndex((point) => point.seq < seq);
    if (this.found[before]?.seq !== seq - 1) this.found.splice(before + 1, 0, { seq: seq - 1, at, kind: "tip", label });
  }
}

/** Each point follows the one before it, unless it rewinds the conversation. */
function asTree(found: readonly Found[]): Point[] {
  const points = found.map(({ keeps, ...point }, index): Point => {
    const parent =
      keeps === undefined || point.scope === "files" ? found[index - 1] : found.findLast(({ seq }) => seq <= keeps);
    const [at, label] = [new Date(point.at).toISOString(), oneLine(point.label, LABEL_LENGTH)];
    return { ...point, label, at, parent: parent?.seq ?? null, abandoned: true };
  });
  let next = points.at(-1)?.seq ?? null;
  for (const point of points.toReversed()) {
    if (point.seq !== next) continue;
    point.abandoned = false;
    next = point.parent;
  }
  return points;
}

export async function historyOf({ store }: Engine, { id, head }: Header): Promise<History> {
  const finder = new PointFinder();
  for (let after = 0; after < head; ) {
    const page = await store.read(id, { after, before: head + 1, limit: ENTRIES_AT_ONCE, types: TYPES });
    for (const entry of page) finder.add(entry);
    after = page.at(-1)?.seq ?? head;
  }
  finder.endImportedTurn(head);
  return { points: asTree(finder.found) };
}
