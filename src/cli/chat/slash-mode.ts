import { MODES } from "../../api/modes.js";
import { PerdureError } from "../../base/errors.js";
import { Approve } from "../../session/format/state.js";
import type { Run } from "./chat.js";

export const mode: Run = async (chat, argument) => {
  const used = chat.id && (await chat.sessions.get(chat.id)).approve;
  const choices = Approve.options.map((value) => ({
    value,
    label: `${value}: ${MODES[value]}`,
    detail: value === used ? "in use" : "",
  }));
  const chosen = argument.toLowerCase() || (await chat.surface.pick("Choose a mode", choices));
  if (chosen === undefined) return undefined;
  const approve = Approve.safeParse(chosen).data;
  if (!approve) throw new PerdureError("invalid", `The mode must be one of ${Approve.options.join(", ")}.`);
  await chat.sessions.update(await chat.begin(), { approve });
  return `The mode is now ${approve}. ${MODES[approve]}.`;
};
