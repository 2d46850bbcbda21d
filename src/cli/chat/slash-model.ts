import { MODES } from "../../api/modes.js";
import { PerdureError } from "../../base/errors.js";
import { FAMILIES, FAMILY_NAMES, isSetUp } from "../../model/families.js";
import { Approve, Reasoning } from "../../session/format/state.js";
import { keyQuestion, providerNamed, RESTART_GATEWAY, storeKey } from "../keys.js";
import { homeSettings } from "../own-home.js";
import type { Chat, Run } from "./chat.js";
import { dim, paragraph, yellow } from "./style.js";

// The chat's commands for choosing a model and a mode, and for connecting a model.

const LEVELS = [...Reasoning.options, "default"] as const;

async function pickModel(chat: Chat): Promise<string | undefined> {
  const { sessions, surface, connection } = chat;
  const [offered, providers] = await Promise.all([sessions.models(), sessions.providers()]);
  for (const { problem } of providers) if (problem) surface.print(paragraph("", problem, surface.width, yellow));
  const used = chat.id ? (await sessions.get(chat.id)).model : (connection.settings.model ?? offered.default);
  const ids = [...new Set([used, ...offered.models, ...providers.flatMap(({ models }) => models)])];
  const isUnlisted = (id: string): boolean =>
    providers.some(
      ({ name, models }) =>
        id.startsWith(`${name}/`) && models.length > 0 && !models.some((other) => other.startsWith(id)),
    );
  const choices = ids.map((id) => ({
    value: id,
    label: id,
    detail: id === used ? "in use" : isUnlisted(id) ? "not listed for this key" : "",
  }));
  return surface.pick("Choose a model, or type /model PROVIDER/MODEL", choices);
}

export const model: Run = async (chat, argument) => {
  const chosen = argument || (await pickModel(chat));
  if (chosen === undefined) return undefined;
  const session = await chat.sessions.update(await chat.begin({ model: chosen }), { model: chosen });
  return `The model is now ${session.model}.`;
};

export const effort: Run = async (chat, argument) => {
  const used = (chat.id && (await chat.sessions.get(chat.id)).reasoning) || "default";
  const choices = LEVELS.map((level) => ({ value: level, label: level, detail: level === used ? "in use" : "" }));
  const chosen = argument.toLowerCase() || (await chat.surface.pick("How much should the model reason?", choices));
  if (chosen === undefined) return undefined;
  const level = LEVELS.find((known) => known === chosen);
  if (!level) throw new PerdureError("invalid", `The effort must be one of ${LEVELS.join(", ")}.`);
  await chat.sessions.update(await chat.begin(), { reasoning: level === "default" ? null : level });
  return `The reasoning effort is now ${level === "default" ? "the default" : level}.`;
};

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

export const login: Run = async (chat, argument) => {
  const { surface, sessions, connection } = chat;
  const settings = await homeSettings("/login");
  const session = chat.id === undefined ? undefined : await sessions.get(chat.id);
  if (connection.host && (session?.status === "running" || session?.tasks.length)) {
    throw new PerdureError("conflict", "/login starts the runtime again. Let the run and its tasks end first.");
  }
  const hosted = FAMILY_NAMES.filter((name) => "suggested" in FAMILIES[name]);
  const choices = hosted.map((name) => ({
    value: name,
    label: name,
    detail: isSetUp(name, settings) ? "has a key" : "",
  }));
  const named = argument || ((session?.agent ?? connection.agent) === "claude" && "claude");
  const provider = named ? providerNamed(named) : await surface.pick("Whose key do you have?", choices);
  const key = provider && (await surface.askSecret(keyQuestion(provider)));
  if (provider === undefined || key === undefined) return undefined;
  const { text: stored } = await storeKey(settings, provider, key);
  if (!connection.host) return `${stored} ${RESTART_GATEWAY}`;
  surface.print(paragraph("", stored, surface.width, dim));
  surface.restart();
  return undefined;
};
