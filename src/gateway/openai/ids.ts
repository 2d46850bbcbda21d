import { parseCallId } from "../../session/format/calls.js";

// An id holds its session and a position in the log, so finding what it names takes no index.

export interface LogPosition {
  session: string;
  seq: number;
}

function digits(session: string): string {
  return session.slice("session-".length).replaceAll("-", "");
}

export function conversationId(session: string): string {
  return `conv_${digits(session)}`;
}

export function responseId({ session, seq }: LogPosition): string {
  return `resp_${digits(session)}_${seq}`;
}

export function wireCallId(session: string, call: string): string {
  const { reply, position } = parseCallId(call);
  return `call_${digits(session)}_${reply}_${position}`;
}

export function approvalId(pending: string): string {
  return `mcpr_${pending}`;
}

const FORMS = { conv: /^$/, resp: /^_[1-9]\d{0,8}$/, call: /^_[1-9]\d{0,8}_\d+$/ };

export function positionOf(kind: keyof typeof FORMS, id: string): LogPosition | undefined {
  const [, prefix, hex, rest = ""] = /^([a-z]+)_([0-9a-f]{32})(.*)$/.exec(id) ?? [];
  if (prefix !== kind || !hex || !FORMS[kind].test(rest)) return undefined;
  const uuid = hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  return { session: `session-${uuid}`, seq: Number(rest.split("_")[1] ?? 0) };
}
