import type { ContentBlock } from "@agentclientprotocol/sdk";
import { ignoring } from "../../base/errors.js";
import { headAndTail } from "../../base/text.js";
import type { Context, InputItem, Item, State } from "../../session/format/state.js";
import type { Blobs } from "../../store/blobs.js";

const LONGEST_RECAP = 200_000;
const LONGEST_RESULT = 4000;
const RECAP =
  "This part of our conversation is missing from your session. Its calls have already had their effect, as their " +
  "results say. Check the files before you repeat one.";
const GO_ON = "Go on from there.";

function textOfInput({ text, source, attachments = [] }: InputItem): string {
  const from = source.kind === "person" ? source.name : [source.kind, source.name].filter(Boolean).join(" ");
  const files = attachments.map(({ name, text }) => `[Attached: ${name}]${text === undefined ? "" : `\n${text}`}`);
  return [from && source.kind !== "program" ? `[From ${from}]\n${text}` : text, ...files].join("\n\n");
}

function recapOf(item: Item): string {
  if (item.kind !== "reply") return item.kind === "input" ? `User: ${textOfInput(item)}` : `Note: ${item.text}`;
  const results = item.results.values();
  const lines = item.parts.flatMap((part) => {
    if (part.type !== "call") return part.type === "text" ? `You: ${part.text}` : [];
    const { status = "no result", output = "" } = results.next().value ?? {};
    return `You called ${part.name} ${JSON.stringify(part.args)}\nResult (${status}): ${headAndTail(output, LONGEST_RESULT)}`;
  });
  return lines.join("\n");
}

/** What an agent's own session holds of our log. */
export interface Known {
  /** The last message or note that it was sent. Zero for a new session. */
  told: number;
  /** The last reply that it remembers writing. */
  wrote: number;
}

export function unknownItems({ items }: Context, { told, wrote }: Known): Item[] {
  return items.filter(({ kind, seq }) => seq > (kind === "reply" ? wrote : told));
}

/**
 * The new messages. Ahead of them goes whatever else the agent lacks: a turn that was cut off, another agent's turns,
 * or all of them when it could not load its session.
 */
export async function promptOf(state: State, known: Known, images: Blobs | undefined): Promise<ContentBlock[]> {
  const { context, header } = state;
  const items = unknownItems(context, known);
  // The message of a run that failed is history too. Sent as new, it would be carried out a second time.
  const isPast = ({ kind, seq }: Item): boolean =>
    kind === "reply" || (kind === "input" && seq < (header.run?.id ?? 0));
  const fresh = items.slice(items.findLastIndex(isPast) + 1);
  const isNew = known.told === 0;
  const past = [(isNew && context.summary) || [], items.slice(0, items.length - fresh.length).map(recapOf)].flat();
  const inputs = fresh.filter((item) => item.kind === "input");
  const texts = [
    (isNew && context.instructions) || [],
    past.length > 0
      ? `${RECAP}\n<conversation>\n${headAndTail(past.join("\n\n"), LONGEST_RECAP)}\n</conversation>`
      : [],
    fresh.flatMap((item) => (item.kind === "notice" ? `Note: ${item.text}` : [])),
    inputs.length > 0 ? inputs.map(textOfInput) : GO_ON,
  ].flat();
  const blocks: ContentBlock[] = texts.map((text) => ({ type: "text", text }));
  for (const { blob, mediaType, width } of inputs.flatMap(({ attachments }) => attachments ?? [])) {
    const bytes = width === undefined ? undefined : await images?.get(blob).catch(ignoring("not_found"));
    if (bytes) blocks.push({ type: "image", mimeType: mediaType, data: Buffer.from(bytes).toString("base64") });
  }
  return blocks;
}
