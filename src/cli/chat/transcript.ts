import { describeOutage } from "../../api/outage.js";
import { elapsedText, endsProgress } from "../../api/progress.js";
import { applyEntry, messageFrom } from "../../api/transcript.js";
import type { Call, Message, ProgressItem, StreamItem } from "../../api/views.js";
import type { Entry } from "../../session/format/events.js";
import type { Pending } from "../../session/format/state.js";
import { counted } from "../format.js";
import { callHeading, callLines, pendingLines } from "./calls.js";
import { Draft } from "./draft.js";
import { markdown } from "./markdown.js";
import type { Screen } from "./screen.js";
import { bold, clean, cyan, dim, fit, hang, outputLines, paragraph, red, rowsOf, yellow } from "./style.js";

const MESSAGE_LINES = 12;
const OPEN_CALLS = 5;
/** The rows of output that the calls under way share. */
const PROGRESS_LINES = 6;

function userLines({ text, attachments = [] }: Message, width: number): string[] {
  const lines = text.trimEnd().split("\n");
  const more = lines.length > MESSAGE_LINES ? [`… ${counted(lines.length - MESSAGE_LINES, "more line")}`] : [];
  const notes = [...more, ...attachments.map(({ name }) => `attached: ${name}`)];
  return [
    ...paragraph(cyan("› "), lines.slice(0, MESSAGE_LINES).join("\n"), width, bold),
    ...notes.flatMap((note) => paragraph("  ", note, width, dim)),
  ];
}

function mark(text: string, width: number): string[] {
  return paragraph(dim("· "), text, width, dim);
}

function noticeLines({ about, text, source }: Message, width: number): string[] {
  if (about === "failed") return paragraph(red("✗ "), text, width, red);
  if (about !== "exec") return mark(source ? `${source.name ?? source.kind}: ${text}` : text, width);
  const [command = "", ...output] = outputLines(text.slice("$ ".length)).flatMap((line) =>
    rowsOf(clean(line), width - 2),
  );
  return hang(yellow("! "), [bold(command), ...output.slice(output[0] === "" ? 1 : 0)]);
}

/** Prints a session's messages, and keeps what is still changing: the reply, its open calls and queued input. */
export class Transcript {
  readonly #draft = new Draft();
  #open: readonly Message[] = [];
  /** By call: its newest progress, and when it began by this machine's clock. */
  readonly #progress = new Map<ProgressItem["call"], ProgressItem & { began: number }>();
  #answeredByMessage = false;
  /** The approvals and questions that have been printed, by id. */
  readonly #asked = new Map<string, Pending>();

  constructor(private readonly screen: Screen) {}

  /** Takes the newest messages, and prints the last `shown` of them. */
  replay(messages: readonly Message[], shown: number): void {
    const said = messages.filter(({ queued }) => !queued);
    for (const message of said.slice(-shown)) this.#print(message);
    this.#keep(messages);
  }

  show(item: StreamItem | ProgressItem): void {
    if (item.type === "progress") {
      this.#progress.set(item.call, { ...item, began: Date.now() - item.elapsedMs });
      return;
    }
    for (const call of this.#progress.keys()) if (endsProgress(item, call)) this.#progress.delete(call);
    if (item.type === "caught_up") this.#draft.restart();
    else if (item.type !== "delta") this.#showEntry(item);
    else if (item.kind === "text") this.#draft.add(item.text);
    else this.#draft.reasoning = (this.#draft.reasoning + item.text).slice(-1000);
  }

  /** False if it was on the screen already. */
  ask(pending: Pending): boolean {
    const isNew = !this.#asked.has(pending.id);
    if (isNew) this.screen.print(pendingLines(pending, this.screen.width));
    this.#asked.set(pending.id, pending);
    return isNew;
  }

  get queued(): string[] {
    return this.#open.flatMap(({ queued, text }) => (queued ? [text] : []));
  }

  /** Prints the blocks that have become whole, and returns the lines that may still change. */
  live(withCalls: boolean): string[] {
    const { width } = this.screen;
    this.screen.print(hang("  ", this.#draft.settle(width - 2)));
    const text = hang("  ", this.#draft.unsettled(width - 2));
    if (text.length > 0) return text;
    const thought = this.#draft.reasoning.trimEnd().split("\n").at(-1);
    if (thought) return paragraph("  ", thought, width, dim).slice(-2);
    const calls = withCalls ? this.#calls().filter(({ status }) => status === "pending") : [];
    const shown = calls.slice(0, OPEN_CALLS);
    const rows = Math.floor(PROGRESS_LINES / Math.max(1, shown.length));
    return [
      ...this.#progressLines(null, rows),
      ...shown.flatMap((call) => [this.#openHeading(call), ...this.#progressLines(call.id, rows)]),
    ];
  }

  #openHeading(call: Call): string {
    const progress = this.#progress.get(call.id);
    const time = progress ? ` · ${elapsedText(Date.now() - progress.began)}` : "";
    return callHeading(dim("○"), call, this.screen.width - time.length) + (time && dim(time));
  }

  #progressLines(call: ProgressItem["call"], rows: number): string[] {
    const { step, output } = this.#progress.get(call) ?? {};
    const lines = step === undefined ? (output?.split("\n") ?? []) : [`↳ ${step}`];
    return lines.slice(-rows).map((line) => `  ${dim(fit(line, this.screen.width - 2))}`);
  }

  #calls(): Call[] {
    return this.#open.flatMap(({ calls }) => calls ?? []);
  }

  #keep(messages: readonly Message[]): void {
    this.#open = messages.filter(({ queued, calls }) => queued || calls?.some(({ status }) => status === "pending"));
  }

  #printCall(call: Call): void {
    const seen = [...this.#asked.values()].find((pending) => !pending.child && pending.call === call.id);
    const isRepeat = seen?.kind === "question" && this.#answeredByMessage;
    if (!isRepeat) this.screen.print(callLines(call, this.screen.width, seen !== undefined), "call");
  }

  #print(message: Message): void {
    const { width } = this.screen;
    if (message.role === "user") this.screen.print(userLines(message, width));
    else if (message.role === "notice") this.screen.print(noticeLines(message, width));
    else if (message.role === "summary") this.screen.print(mark("Earlier turns were summarised for the model.", width));
    else this.screen.print(hang("  ", markdown(clean(message.text), width - 2)));
    for (const call of message.calls ?? []) if (call.status !== "pending") this.#printCall(call);
  }

  #showEntry(entry: Entry): void {
    const { width } = this.screen;
    const text =
      entry.type === "reply" ? entry.parts.map((part) => (part.type === "text" ? part.text : "")) : undefined;
    if (text || entry.type === "model_failed" || entry.type === "recovered" || entry.type === "run_ended") {
      this.screen.print(hang("  ", this.#draft.finish(width - 2, text?.join(""))));
    }
    if (entry.type === "answered" || entry.type === "delivered") this.#answeredByMessage = entry.type === "delivered";
    const wasOpen = new Set(this.#calls().flatMap(({ id, status }) => (status === "pending" ? id : [])));
    this.#open = applyEntry(this.#open, entry);
    for (const call of this.#calls()) if (wasOpen.has(call.id) && call.status !== "pending") this.#printCall(call);
    this.#keep(this.#open);

    const message = messageFrom(entry);
    if (message && message.role !== "assistant" && !message.queued) this.#print(message);
    if (entry.type === "rewound") this.screen.print(mark(`Rewound to entry ${entry.to}.`, width));
    if (entry.type === "model_failed" && ["transient", "unusable"].includes(entry.failure.kind)) {
      this.screen.print(mark(fit(entry.failure.message, 300), width));
    }
    if (entry.type === "retry_scheduled")
      this.screen.print(mark(describeOutage({ ...entry, cause: "" }).trim(), width));
  }
}
