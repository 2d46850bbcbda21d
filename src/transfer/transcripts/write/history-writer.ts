import { PerdureError } from "../../../base/errors.js";
import type { Engine } from "../../../runtime/engine/engine.js";
import { storeFile, storeOutput } from "../../../runtime/log/contents.js";
import { type Cut, compacted, planCut } from "../../../session/context/compaction.js";
import { extractSummary } from "../../../session/context/digest.js";
import { itemTokens, roomOf, sum } from "../../../session/context/tokens.js";
import { fold } from "../../../session/fold/fold.js";
import { callId, LEFT_OPEN, textOf } from "../../../session/format/calls.js";
import { type Attachment, NO_USAGE, type ReplyPart } from "../../../session/format/content.js";
import { maskEvent } from "../../../session/format/event-table.js";
import type { SessionEvent } from "../../../session/format/events.js";
import type { Item, State } from "../../../session/format/state.js";
import { isDeeperThan } from "../../shared/helpers.js";
import type { InlineFile } from "../formats/format.js";
import type { Message, TimedResult, Turn } from "../read/turns.js";
import { type Progress, progressEvent } from "./progress.js";

const SHOWN_OF_OUTPUT = roomOf({ window: Infinity });
/** A wake reads the whole context, so one past any model's window is cut down to an outline and its newest part. */
const MOST_TOKENS = 1_000_000;
const MOST_ITEMS = 5000;
const OUTLINE_BUDGET = 30_000;
const BATCH_EVENTS = 1000;
const BATCH_TOKENS = 300_000;

export function sessionInUse(id: string): PerdureError {
  return new PerdureError("conflict", `The session ${id} is in use. Import again when it is idle, to add the rest.`);
}

/** Finds the sub-agent that a call started, imports it, and returns its session. */
export type ChildFinder = (call: {
  id: string;
  prompt: unknown;
  agent: string | undefined;
}) => Promise<string | undefined>;

/** Appends turns to a session in batches, folding as it goes. */
export class HistoryWriter {
  /** The time of the newest turn. It stands in where a record has none. */
  at: number;
  /** For the newest turns, the position in the transcript and the seq of the last entry. */
  readonly #recent: { position: number; end: number }[] = [];
  #events: SessionEvent[] = [];
  #tokens = 0;
  #batchTokens = 0;

  constructor(
    private readonly engine: Engine,
    public state: State,
    private progress: Progress,
    private readonly findChild: ChildFinder,
  ) {
    this.at = state.header.createdAt;
    this.#measure();
  }

  /** Skips a turn that an earlier import stored. */
  skip({ position, at }: Turn, end: number): void {
    this.at = at ?? this.at;
    this.#remember(position, end);
    this.progress.from++;
  }

  add(given: SessionEvent): void {
    // The log's writer masks too, but a compaction carries the state that is folded here.
    const event = maskEvent({ ...given, at: given.at ?? this.at }, this.engine.mask);
    this.state = fold(this.state, { ...event, seq: this.state.header.head + 1 });
    this.#events.push(event);
    if (this.state.header.base === this.state.header.head) this.#measure();
  }

  async write({ message, position, at }: Turn, digest: number): Promise<void> {
    this.at = at ?? this.at;
    const before = this.state.header.head;
    await this.#writeMessage(message);
    const newest = this.state.context.items.at(-1);
    const tokens = newest && newest.seq > before ? itemTokens(newest) : 0;
    this.#tokens += tokens;
    this.#batchTokens += message.kind === "notice" ? message.text.length / 4 : tokens;
    if (this.#tokens > MOST_TOKENS || this.state.context.items.length > MOST_ITEMS) {
      this.#compact(planCut(this.state, [], OUTLINE_BUDGET, false), "");
    }
    this.#remember(position, this.state.header.head);
    this.progress.digests.push(digest);
    this.progress.ends.push(this.state.header.head);
    if (this.#events.length >= BATCH_EVENTS || this.#batchTokens >= BATCH_TOKENS) await this.flush();
  }

  async flush(): Promise<void> {
    if (this.#events.length === 0) return;
    this.add(progressEvent(this.progress, this.at));
    const { id, head } = this.state.header;
    const events = this.#events;
    const appended = await this.engine.log.append(id, events, { verbatim: true, ifHead: head - events.length });
    if (appended.kind !== "appended") throw sessionInUse(id);
    this.progress = {
      ...this.progress,
      from: this.progress.from + this.progress.digests.length,
      digests: [],
      ends: [],
    };
    [this.#events, this.#batchTokens] = [[], 0];
  }

  #remember(position: number, end: number): void {
    if (this.#recent.push({ position, end }) > 4 * MOST_ITEMS) this.#recent.splice(0, MOST_ITEMS);
  }

  #measure(): void {
    this.#tokens = sum(this.state.context.items, itemTokens);
  }

  async #writeMessage(message: Message): Promise<void> {
    switch (message.kind) {
      case "said": {
        const { text, source, files } = message;
        return this.add({ type: "said", text, source, attachments: await this.#storeFiles(files) });
      }
      case "notice":
        return this.add({ type: "notice", audience: "people", text: message.text });
      case "command": {
        const { command, output, exitCode, quiet } = message;
        const stored = await storeOutput(this.engine, output, SHOWN_OF_OUTPUT);
        return this.add({ type: "exec_finished", command, exitCode, quiet, ...stored });
      }
      case "compaction":
        return this.#compact(this.#cutOf(message), message.summary);
      case "reply":
        return this.#writeReply(message);
    }
  }

  async #storeFiles(files: readonly InlineFile[]): Promise<Attachment[] | undefined> {
    const stored: Attachment[] = [];
    for (const { mediaType, base64 } of files) {
      const name = `file-${stored.length + 1}.${/^\w+\/(\w{1,8})$/.exec(mediaType)?.[1]?.replace("plain", "txt") ?? "bin"}`;
      stored.push(await storeFile(this.engine, { name, mediaType, bytes: Buffer.from(base64, "base64") }));
    }
    return stored.length > 0 ? stored : undefined;
  }

  #withinDepthLimit(part: ReplyPart): ReplyPart {
    const tooDeep = part.type === "call" && isDeeperThan(part.args, this.engine.settings.limits.jsonDepth);
    return tooDeep ? { ...part, args: {}, unparsed: JSON.stringify(part.args) } : part;
  }

  async #writeReply(reply: Extract<Message, { kind: "reply" }>): Promise<void> {
    const { usage = NO_USAGE, results } = reply;
    if (reply.parts.length === 0)
      return usage.input + usage.output > 0 ? this.add({ type: "spent", usage }) : undefined;
    const parts = reply.parts.map((part) => this.#withinDepthLimit(part));
    const finish = reply.finish ?? (results.length > 0 ? "calls" : "stop");
    this.add({ type: "reply", model: reply.model, parts, finish, usage });
    const seq = this.state.header.head;
    for (const [index, { args }] of reply.parts.filter((part) => part.type === "call").entries()) {
      const [call, result] = [callId(seq, index), results[index] ?? null];
      const child = await this.findChild({ id: call, prompt: args.prompt, agent: result?.agent });
      if (child !== undefined) this.add({ type: "call_deferred", call, child });
      await this.#writeResult(call, result);
    }
  }

  async #writeResult(call: string, result: TimedResult | null): Promise<void> {
    if (!result) return this.add({ type: "call_finished", call, status: "interrupted", output: LEFT_OPEN });
    const stored = await storeOutput(this.engine, result.text, SHOWN_OF_OUTPUT);
    const media = await this.#storeFiles(result.files);
    this.at = result.at ?? this.at;
    this.add({ type: "call_finished", call, status: result.status, ...stored, media });
  }

  #cutOf({ keepPosition, keepTexts = [] }: Extract<Message, { kind: "compaction" }>): Cut {
    const { items } = this.state.context;
    const after =
      keepPosition === undefined
        ? Infinity
        : (this.#recent.findLast(({ position }) => position < keepPosition)?.end ?? 0);
    const texts = new Set(keepTexts.map((text) => this.engine.mask(text).trim()));
    const stays = (item: Item): boolean =>
      item.seq > after || texts.has((item.kind === "reply" ? textOf(item.parts) : item.text).trim());
    return { ...planCut(this.state, [], OUTLINE_BUDGET, true), summarised: items, kept: items.filter(stays) };
  }

  #compact(cut: Cut, given: string): void {
    const summary = given || extractSummary(this.state.context.summary, cut.summarised, cut.summaryTokens);
    this.add(compacted(this.state, cut, { summary, by: "import", at: this.at }, [], this.at));
  }
}
