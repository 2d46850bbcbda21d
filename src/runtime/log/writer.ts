import { isDiskFull } from "../../base/errors.js";
import { merged } from "../../base/merged.js";
import { blobsOf, checkpointsOf, maskEvent } from "../../session/format/event-table.js";
import type { Entry, SessionEvent } from "../../session/format/events.js";
import type { Mask } from "../../session/format/mask.js";
import type { Header } from "../../session/format/state.js";
import type { BlobMarks } from "../../store/blob-marks.js";
import type { Reserve } from "../../store/reserve.js";
import type { Appended, AppendOptions, Store, WriteOptions } from "../../store/store.js";
import { listingOf, type Services } from "../services.js";
import type { Metrics } from "../telemetry/metrics.js";
import type { Tracing } from "../telemetry/tracing.js";
import type { GcHold } from "./gc-hold.js";

/** Hears of each append before it resolves. `others` are the sessions that the same commit also wrote to. */
export type AppendListener = (
  session: string,
  entries: readonly Entry[],
  others: readonly string[],
) => Promise<void> | void;

/** The only way into a log. It makes every event well formed and free of secrets. */
export class LogWriter {
  /** Set when an append finds the store's disk full. */
  diskWasFull = false;
  readonly #store: Store;
  readonly #hold: GcHold;
  readonly #masked: (event: SessionEvent) => SessionEvent;
  readonly #listeners: AppendListener[] = [];

  constructor(store: Store, mask: Mask, hold: GcHold) {
    this.#hold = hold;
    this.#store = store;
    this.#masked = (event) => maskEvent(event, mask);
  }

  subscribe(listener: AppendListener): void {
    this.#listeners.push(listener);
  }

  create(events: readonly SessionEvent[], from?: Header): Promise<Header> {
    return this.#store.create(events.map(this.#masked), from, { ifRecord: this.#fenceFor(events) });
  }

  async append(session: string, events: readonly SessionEvent[], options?: AppendOptions): Promise<Appended> {
    const also = options?.also?.map((other) => ({ ...other, events: other.events.map(this.#masked) }));
    const ifRecord = this.#fenceFor(events, also) ?? options?.ifRecord;
    let appended: Appended;
    try {
      appended = await this.#store.append(session, events.map(this.#masked), merged(options, { ifRecord, also }));
    } catch (error) {
      this.diskWasFull ||= isDiskFull(error);
      throw error;
    }
    if (appended.kind !== "appended") return appended;
    const others = also?.map((other) => other.session) ?? [];
    for (const listener of this.#listeners) {
      const heard = listener(session, appended.entries, others);
      if (heard) await heard;
    }
    return appended;
  }

  /** Appends events that hold only for the header that they were made from, making them again if the log moved. */
  async appendOnHeader(
    session: string,
    eventsFor: (header: Header) => readonly SessionEvent[] | Promise<readonly SessionEvent[]>,
  ): Promise<Entry[]> {
    for (;;) {
      const { header } = await listingOf({ store: this.#store }, session);
      const appended = await this.append(session, await eventsFor(header), { ifHead: header.head });
      if (appended.kind === "appended") return appended.entries;
    }
  }

  #fenceFor(events: readonly SessionEvent[], also?: AppendOptions["also"]): WriteOptions["ifRecord"] {
    const { fence } = this.#hold;
    const needsFence = fence && (events.some(namesFiles) || also?.some((other) => other.events.some(namesFiles)));
    return needsFence ? fence : undefined;
  }
}

function namesFiles(event: SessionEvent): boolean {
  const entry: Entry = { ...event, seq: 0, at: 0 };
  return blobsOf(entry).length > 0 || checkpointsOf(entry).length > 0;
}

/** The services with the means to change the store, which steps never get. */
export interface WritingServices extends Services {
  readonly store: Omit<Store, "append" | "create">;
  readonly log: LogWriter;
  /** Work that stores blobs or snapshots, and then the entries that name them, runs `during` it. */
  readonly gcHold: GcHold;
  readonly marks: BlobMarks;
  readonly tracing: Pick<Tracing, "close">;
  readonly metrics: Pick<Metrics, "text">;
  readonly reserve: Reserve;
}
