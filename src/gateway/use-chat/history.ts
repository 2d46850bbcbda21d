import type { LocalSessions } from "../../api/local-sessions.js";
import type { Session } from "../../api/views.js";
import type { Entry, EntryType } from "../../session/format/events.js";
import { Answer } from "./answer.js";
import type { Chunk, HistoryQuery, UiMessage, UiPart } from "./protocol.js";
import { answerId, clientIdOf, inputOf, type Opening, turnsBackwards, userMessageId } from "./turns.js";

const SHOWN: readonly EntryType[] = [
  "reply",
  "call_started",
  "call_deferred",
  "call_finished",
  "asked",
  "answered",
  "withdrawn",
  "notice",
  "run_ended",
];

/** The parts that a client would build from the chunks. */
function partsOf(chunks: readonly Chunk[]): UiPart[] {
  const parts: UiPart[] = [];
  const calls = new Map<string, UiPart>();
  const change = (id: string, changes: object): void => void Object.assign(calls.get(id) ?? {}, changes);
  for (const chunk of chunks) {
    if (chunk.type === "start-step") parts.push({ type: "step-start" });
    else if ("delta" in chunk) parts.push({ type: chunk.type.replace("-delta", ""), text: chunk.delta, state: "done" });
    else if ("data" in chunk) parts.push({ ...chunk });
    else if (chunk.type === "tool-input-available") {
      const { toolCallId, toolName, input } = chunk;
      const part = { type: `tool-${toolName}`, toolCallId, state: "input-available", input };
      calls.set(toolCallId, part);
      parts.push(part);
    } else if (chunk.type === "tool-approval-request")
      change(chunk.toolCallId, { state: "approval-requested", approval: { id: chunk.approvalId } });
    else if ("toolCallId" in chunk) {
      const { type, toolCallId, ...result } = chunk;
      const approved = type !== "tool-output-denied";
      const asked = calls.get(toolCallId)?.approval ?? (approved ? undefined : { id: toolCallId });
      change(toolCallId, { state: type.replace("tool-", ""), ...result, approval: asked && { ...asked, approved } });
    }
  }
  return parts;
}

/** An approval that was given is shown as the call that it let run. */
function withoutAnswered(parts: UiPart[], { pending }: Session): UiPart[] {
  return parts.map((part) => {
    if (part.state !== "approval-requested" || pending.some(({ id }) => id === Object(part.approval).id)) return part;
    return { ...part, state: "input-available", approval: undefined };
  });
}

function answerOf(session: Session, input: number, entries: readonly Entry[], isLast: boolean): UiMessage[] {
  const answer = new Answer();
  const chunks = entries.flatMap((entry) => answer.take(entry));
  const waiting = isLast ? answer.waiting(session.pending, false) : [];
  const parts = withoutAnswered(partsOf([...chunks, ...waiting]), session);
  return parts.length > 0 ? [{ id: answerId(input), role: "assistant", parts }] : [];
}

/** The newest turns as UI messages, the oldest first, and then the messages that wait for their turn. */
export async function historyOf(
  sessions: LocalSessions,
  session: Session,
  basePath: string,
  { limit = 100, before }: HistoryQuery,
): Promise<{ messages: UiMessage[]; next: number | null }> {
  const { id, head } = session;

  /** What a schedule, a job or a program said is not shown, though the answer to it is. */
  async function messageOf(opening: Opening): Promise<UiMessage[]> {
    if (opening.source.kind !== "person") return [];
    const files = (opening.attachments ?? []).map(({ name: filename, mediaType }, index) => {
      return {
        type: "file",
        filename,
        mediaType,
        url: `${basePath}/v1/sessions/${id}/content/${opening.seq}?index=${index}`,
      };
    });
    const parts = [...files, ...(opening.text === "" ? [] : [{ type: "text", text: opening.text }])];
    return [{ id: (await clientIdOf(sessions, id, opening)) ?? userMessageId(inputOf(opening)), role: "user", parts }];
  }

  const turns: UiMessage[][] = [];
  let oldest: number | null = null;
  let next: number | null = null;
  for await (const { opening, entries } of turnsBackwards(
    sessions,
    id,
    Math.min(before ?? Infinity, head + 1),
    SHOWN,
  )) {
    if (turns.length === limit) {
      next = oldest;
      break;
    }
    const isLast = before === undefined && turns.length === 0;
    turns.push([...(await messageOf(opening)), ...answerOf(session, inputOf(opening), entries, isLast)]);
    oldest = opening.seq;
  }
  const queued = before === undefined ? await sessions.inbox(id) : [];
  const waiting = await Promise.all(queued.filter(({ seq }) => seq <= head).map(messageOf));
  return { messages: [...turns.reverse().flat(), ...waiting.flat()], next };
}
