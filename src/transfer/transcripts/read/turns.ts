import { callsOf } from "../../../session/format/calls.js";
import type { CompactionStep, ReplyStep, ResultStep, Step } from "../formats/format.js";
import type { BranchRecord, RecordIndex } from "./record-index.js";

export type TimedResult = ResultStep & { at: number | null };

export type Message =
  | Exclude<Step, ResultStep | ReplyStep | CompactionStep>
  /** `results` has a slot for each call. */
  | (ReplyStep & { results: (TimedResult | null)[] })
  | (CompactionStep & { keepPosition?: number });

/** One message of a main branch, with all that belongs to it. */
export interface Turn {
  message: Message;
  position: number;
  at: number | null;
}

interface Piece<T> {
  n: number;
  step: T;
}

/** Parallel calls fork the tree, so a result, and what a person typed beside it, can lie off the branch. */
function replyOf(index: RecordIndex, pieces: Piece<ReplyStep>[]): [Message, beside: Step[]] {
  const reply: ReplyStep = { kind: "reply", model: "", parts: [] };
  const results: (TimedResult | null)[] = [];
  const beside: Step[] = [];
  for (const { n, step } of pieces) {
    reply.model ||= step.model;
    reply.parts.push(...step.parts);
    reply.usage = step.usage ?? reply.usage;
    reply.finish = step.finish ?? reply.finish;
    for (const call of callsOf(step.parts)) {
      const answer = index.takeAnswer(call.nativeId, n, pieces.at(-1)?.n ?? n);
      results.push(answer ? { ...answer.result, at: answer.at } : null);
      if (answer && !answer.onBranch) beside.push(...index.takeSteps(answer.n));
    }
  }
  return [{ ...reply, results }, beside];
}

function compactionOf(index: RecordIndex, steps: CompactionStep[]): Message {
  const compaction: CompactionStep = Object.assign({}, ...steps);
  return { ...compaction, keepPosition: compaction.keepFrom ? index.positionOf(compaction.keepFrom) : undefined };
}

function messagesAt(index: RecordIndex, { n, group }: BranchRecord): Message[] {
  const members = group === null ? [n] : index.membersOf(group);
  const pieces = members.flatMap((member) => index.takeSteps(member).map((step) => ({ n: member, step })));
  const replies = pieces.filter((piece): piece is Piece<ReplyStep> => piece.step.kind === "reply");
  const [reply, beside = []] = replies.length > 0 ? replyOf(index, replies) : [];
  const steps = [...pieces.map(({ step }) => step), ...beside];
  const compactions = steps.filter((step) => step.kind === "compaction");
  return [
    ...(reply ? [reply] : []),
    ...index
      .orphansIn(n)
      .map(({ text }): Message => ({ kind: "notice", text: `A result whose call is missing:\n${text}` })),
    ...(compactions.length > 0 ? [compactionOf(index, compactions)] : []),
    ...steps.filter((step) => step.kind === "said" || step.kind === "notice" || step.kind === "command"),
  ];
}

/** A thread's main branch, oldest first. It can be read once. */
export function* turnsOf(index: RecordIndex, thread: string, onProgress: (share: number) => void): Generator<Turn> {
  const range = index.walk(thread);
  let lastGroup: number | null = null;
  for (const placed of index.branch(range)) {
    onProgress((placed.position - range.first) / (range.last - range.first + 1));
    const messages = messagesAt(index, placed.group === lastGroup ? { ...placed, group: null } : placed);
    lastGroup = placed.group ?? lastGroup;
    for (const message of messages) {
      if (message.kind === "notice" && message.text.trim() === "") continue;
      yield { message, position: placed.position, at: placed.at };
    }
  }
}
