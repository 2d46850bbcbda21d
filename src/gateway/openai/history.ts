import { headAndTail, oneLine } from "../../base/text.js";
import type { TranscriptMessage } from "../../runtime/completion/complete.js";
import type { MessageOf } from "../../runtime/completion/transcript.js";
import type { Host, SurfaceEvent } from "../../runtime/host.js";
import { type Attachment, NO_USAGE } from "../../session/format/content.js";
import { invalid } from "./errors.js";

const OUTPUT_LENGTH = 30_000;

/** Calls that the caller knows of, each as its name and arguments, by id. */
export type KnownCalls = ReadonlyMap<string, string>;

export function callsIn(messages: readonly TranscriptMessage[]): [string, string][] {
  const calls = messages.flatMap((message) => (message.role === "assistant" && message.calls) || []);
  return calls.map(({ id, name, args }) => [id, `${name} ${JSON.stringify(args)}`]);
}

/** A log holds a result only for a call that is waiting, so any other call and its output are told in words. */
export function outputInWords({ call, text }: MessageOf<"tool">, known: KnownCalls): string {
  const made = known.get(call);
  if (made === undefined) throw invalid("input", `No call ${oneLine(call, 80)} is waiting for an output.`);
  return `Your call of ${made} gave this output:\n${headAndTail(text, OUTPUT_LENGTH)}`;
}

async function storedFiles(host: Host, { attachments = [] }: MessageOf<"user">): Promise<Attachment[]> {
  return Promise.all(
    attachments.map(async ({ name = "image", mediaType, data }) => {
      const bytes = Buffer.from(data, "base64");
      return { blob: await host.blobs.put(bytes), name, mediaType, bytes: bytes.length };
    }),
  );
}

/** The entries for messages that were exchanged elsewhere. */
export async function historyEvents(
  host: Host,
  messages: readonly TranscriptMessage[],
  known: KnownCalls,
): Promise<SurfaceEvent[]> {
  const events: SurfaceEvent[] = [];
  for (const message of messages) {
    const text = (message.role === "tool" ? outputInWords(message, known) : message.text).toWellFormed();
    const attachments = message.role === "user" ? await storedFiles(host, message) : [];
    if (text.trim() === "" && attachments.length === 0) continue;
    if (message.role === "user") {
      events.push({ type: "said", text, source: { kind: "person" }, ...(attachments.length > 0 && { attachments }) });
    } else if (message.role === "assistant") {
      events.push({ type: "reply", model: "caller", parts: [{ type: "text", text }], finish: "stop", usage: NO_USAGE });
    } else events.push({ type: "notice", text, audience: "both" });
  }
  return events;
}
