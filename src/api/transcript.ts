import { callId, callsOf, LEFT_OPEN, parseCallId, textOf } from "../session/format/calls.js";
import type { Attachment } from "../session/format/content.js";
import type { Entry, EntryOf } from "../session/format/events.js";
import type { Call, Message, ShownFile } from "./views.js";

// Entries as people read them. The server builds pages with this, and a follower keeps a page current with it.

type Body = Omit<Message, "seq" | "end" | "at">;
type Change = (message: Message) => Partial<Message>;

const CUT = /\n\[… \d+ characters left out …\]\n/;

/** An image has a `text` only when it can't be read. */
function shownFile({ text, ...file }: Attachment): ShownFile {
  if (text === undefined) return file;
  if (file.mediaType.startsWith("image/") && /^\[[^\n]*\]$/.test(text)) return { ...file, given: "nothing" };
  return CUT.test(text) ? { ...file, given: "part" } : file;
}

function inputBody(entry: EntryOf<"input" | "delivered" | "said">): Body {
  const { text, source, attachments } = entry;
  return {
    role: source.kind === "person" ? "user" : "notice",
    text,
    source,
    input: entry.type === "delivered" ? entry.input : entry.seq,
    ...(attachments && { attachments: attachments.map(shownFile) }),
    ...(entry.type === "input" &&
      entry.queued && { queued: true, ...(entry.delivery === "steer" && { steers: true }) }),
  };
}

function replyBody({ seq, parts, model }: EntryOf<"reply">): Body {
  const reasoning = textOf(parts, "reasoning");
  const calls = callsOf(parts).map(
    ({ name, args }, at): Call => ({ id: callId(seq, at), name, args, status: "pending", output: "" }),
  );
  const text = textOf(parts, "text");
  return { role: "assistant", text, model, ...(reasoning && { reasoning }), ...(calls.length > 0 && { calls }) };
}

function bodyOf(entry: Entry): Body | undefined {
  switch (entry.type) {
    case "input":
    case "delivered":
    case "said":
      return inputBody(entry);
    case "reply":
      return replyBody(entry);
    case "compacted":
      return { role: "summary", text: entry.summary };
    case "notice":
      return entry.audience === "model" ? undefined : { role: "notice", text: entry.text };
    case "recovered":
      return { role: "notice", about: "recovered", text: "The run went on after its process died." };
    case "cleared":
      return { role: "notice", about: "cleared", text: "The conversation was cleared." };
    case "run_ended":
      if (entry.outcome === "completed") return undefined;
      return { role: "notice", about: entry.outcome, text: entry.error ?? "The run was stopped." };
    case "exec_finished": {
      const ending =
        entry.exitCode === 0 ? "" : `\n[${entry.exitCode === null ? "stopped" : `exit code ${entry.exitCode}`}]`;
      return { role: "notice", about: "exec", text: `$ ${entry.command}\n${entry.output.trimEnd()}${ending}` };
    }
    case "outgoing_settled":
      if (entry.error === undefined) return undefined;
      return { role: "notice", about: "undelivered", text: `A chat message was not delivered: ${entry.error}` };
    default:
      return undefined;
  }
}

/** The message that an entry begins, if it begins one. */
export function messageFrom(entry: Entry): Message | undefined {
  const body = bodyOf(entry);
  return body && { seq: entry.seq, end: entry.seq, at: new Date(entry.at).toISOString(), ...body };
}

function changeLast(
  messages: readonly Message[],
  which: (message: Message) => boolean,
  change: Change,
): readonly Message[] {
  const at = messages.findLastIndex(which);
  const message = messages[at];
  return message ? messages.with(at, { ...message, ...change(message) }) : messages;
}

function changeAt(messages: readonly Message[], seq: number, change: Change): readonly Message[] {
  return changeLast(messages, (message) => message.seq === seq, change);
}

function changeCall(messages: readonly Message[], id: string, seq: number, change: Partial<Call>): readonly Message[] {
  const changed = (call: Call): Call => (call.id === id ? { ...call, ...change } : call);
  return changeAt(messages, parseCallId(id).reply, ({ calls }) => ({ end: seq, calls: calls?.map(changed) }));
}

function interruptOpenCalls(messages: readonly Message[]): readonly Message[] {
  const isOpen = (call: Call): boolean => call.status === "pending";
  return changeLast(
    messages,
    ({ calls }) => calls?.some(isOpen) ?? false,
    ({ calls }) => ({
      calls: calls?.map((call) => (isOpen(call) ? { ...call, status: "interrupted", output: LEFT_OPEN } : call)),
    }),
  );
}

/** The files came with the last reply's results, or with a message since. */
function markUnseen(messages: readonly Message[], blobs: readonly string[]): readonly Message[] {
  const from = messages.findLastIndex(({ role }) => role === "assistant");
  const mark = (files: ShownFile[]): ShownFile[] =>
    files.map((file) => (blobs.includes(file.blob) ? { ...file, given: "nothing" } : file));
  return messages.map((message, at) => {
    const { attachments, calls, queued } = message;
    if (at < from || queued) return message;
    if (attachments) return { ...message, attachments: mark(attachments) };
    const marked = calls?.map((call) => (call.media ? { ...call, media: mark(call.media) } : call));
    return marked ? { ...message, calls: marked } : message;
  });
}

function changeEarlier(messages: readonly Message[], entry: Entry): readonly Message[] {
  switch (entry.type) {
    case "delivered":
      return messages.filter(({ seq }) => seq !== entry.input);
    case "queue_changed":
      if (entry.change === "withdrawn") return messages.filter(({ seq }) => seq !== entry.input);
      return changeAt(messages, entry.input, () => ({ held: entry.change === "held" || undefined, steers: undefined }));
    case "notice":
      return entry.unseen ? markUnseen(messages, entry.unseen) : messages;
    case "call_deferred":
      return entry.child ? changeCall(messages, entry.call, entry.seq, { child: entry.child }) : messages;
    case "call_finished": {
      const { seq, status, output, blob, media } = entry;
      const more = { ...(blob && { truncated: true }), ...(media && { media }) };
      return changeCall(messages, entry.call, seq, { seq, status, output, ...more });
    }
    case "pinned":
      return changeAt(messages, entry.message, () => ({ pinned: entry.text !== null }));
    case "woke":
      return changeLast(
        messages,
        ({ queued }) => !queued,
        ({ source }) => (source ? { woke: true } : {}),
      );
    case "reply":
      return interruptOpenCalls(messages);
    case "forked":
      return interruptOpenCalls(messages.filter(({ queued }) => !queued));
    case "rewound":
      return entry.scope === "files" ? messages : interruptOpenCalls(messages.filter(({ seq }) => seq <= entry.to));
    default:
      return messages;
  }
}

/** A rewind can also bring back messages that an earlier one dropped, so fetch the page again after `rewound`. */
export function applyEntry(messages: readonly Message[], entry: Entry): readonly Message[] {
  const earlier = changeEarlier(messages, entry);
  const message = messageFrom(entry);
  return message ? [...earlier, message] : earlier;
}
