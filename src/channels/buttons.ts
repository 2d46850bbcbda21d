import { PLAN_ANSWERS, planIn } from "../api/modes.js";
import { optionsOf } from "../api/question.js";
import type { Settlement } from "../api/requests.js";
import { oneLine } from "../base/text.js";
import type { Pending } from "../session/format/state.js";
import { isLimitQuestion } from "../session/policy/answers.js";
import type { Button, Press } from "./channel.js";
import type { Context } from "./context.js";

interface Choice {
  id: string;
  label: string;
  settlement: Settlement;
}

/** Slack's limit, the lowest of any platform. */
const LABEL_LENGTH = 75;
/** A button's data is `<session uuid>:<seq of its outgoing entry>:<choice>`, which fits Telegram's 64 bytes. */
const DATA = /^([0-9a-f-]{36}):(\d{1,12}):(\w{1,8})$/;
const SESSION_PREFIX = "session-";

function choicesOf(pending: Pending): Choice[] {
  const yes = (label: string): Choice => ({ id: "yes", label, settlement: { allow: true } });
  const no = (label: string): Choice => ({ id: "no", label, settlement: { allow: false } });
  if (isLimitQuestion(pending)) return [yes("Go on"), no("Stop")];
  if (planIn(pending)) return [yes(PLAN_ANSWERS.yes), no(PLAN_ANSWERS.no)];
  if (pending.kind === "question") {
    return optionsOf(pending).map((answer, at) => ({
      id: String(at),
      label: oneLine(`${at + 1}. ${answer}`, LABEL_LENGTH),
      settlement: { answer },
    }));
  }
  const always = { id: "always", label: "Always allow", settlement: { allow: true, always: true } };
  return [yes("Allow"), ...(pending.once ? [] : [always]), no("Deny")];
}

/** A group's session has no approval rules, so it is not offered "Always allow". */
export function buttonsOf(pending: Pending, shown: { session: string; seq: number }, direct: boolean): Button[] {
  return choicesOf(pending)
    .filter(({ id }) => direct || id !== "always")
    .map(({ id, label }) => ({ label, data: `${shown.session.slice(SESSION_PREFIX.length)}:${shown.seq}:${id}` }));
}

export type Pressed = { kind: "settled"; text: string; session: string } | { kind: "stale" | "refused"; text: string };

/** Settles what a button stands for, if `owner`, who pressed it, owns the session. */
export async function settlePress({ runtime, admin }: Context, press: Press, owner?: string): Promise<Pressed> {
  const [, uuid, seq, id] = DATA.exec(press.data) ?? [];
  const session = `${SESSION_PREFIX}${uuid}`;
  if (uuid === undefined || owner === undefined || (await admin.ownerOf(session)) !== owner) {
    return { kind: "refused", text: "Only the owner of the session can answer this." };
  }
  const message = await admin.posted(session, Number(seq));
  const shown = message?.kind === "pending" ? message.pending : undefined;
  const sessions = runtime.sessions(owner);
  const pending = (await sessions.get(session)).pending.find((open) => open.id === shown?.id);
  const choice = shown && choicesOf(shown).find((offered) => offered.id === id);
  if (!pending || !choice) return { kind: "stale", text: "This is no longer waiting for an answer." };
  await sessions.settle(session, pending.id, choice.settlement);
  return { kind: "settled", text: `Answered: ${choice.label}`, session };
}
