import type { CallPart, ReplyPart } from "./content.js";
import type { Context, State } from "./state.js";

export function callId(reply: number, position: number): string {
  return `${reply}.${position}`;
}

export function parseCallId(id: string): { reply: number; position: number } {
  const dot = id.indexOf(".");
  return { reply: Number(id.slice(0, dot)), position: Number(id.slice(dot + 1)) };
}

export function callsOf(parts: readonly ReplyPart[]): CallPart[] {
  return parts.filter((part) => part.type === "call");
}

export function textOf(parts: readonly ReplyPart[], type: "text" | "reasoning" = "text"): string {
  return parts.flatMap((part) => (part.type === type && part.text !== "" ? [part.text] : [])).join("\n\n");
}

/** What the model last said in the run that is under way. */
export function lastTextOfRun({ header, context }: State): string {
  const reply = context.items.findLast((item) => item.kind === "reply");
  return reply && header.run && reply.seq > header.run.id ? textOf(reply.parts) : "";
}

export function saidSinceReply({ items }: Context): string {
  const since = items.slice(items.findLastIndex(({ kind }) => kind === "reply") + 1);
  return since.flatMap((item) => (item.kind === "input" ? item.text : [])).join("\n\n");
}

export function findCall(context: Context, id: string): CallPart | undefined {
  const { reply, position } = parseCallId(id);
  const item = context.items.findLast((candidate) => candidate.seq === reply);
  return item?.kind === "reply" ? callsOf(item.parts)[position] : undefined;
}

/** Stands in for the result of a call that was open where a branch or an import ends. */
export const LEFT_OPEN = "This call has no result here: the session was forked, rewound or imported before it ended.";
