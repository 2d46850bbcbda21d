import { PerdureError } from "../../base/errors.js";
import type { ModelOutcome } from "../../model/model.js";
import { shownMedia } from "../../session/context/media.js";
import { buildPrompt } from "../../session/context/prompt.js";
import { textOf } from "../../session/format/calls.js";
import { type Attachment, NO_USAGE } from "../../session/format/content.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { Context } from "../../session/format/state.js";
import type { Engine } from "../engine/engine.js";
import type { HeldSession } from "../engine/leased-session.js";
import { toAncestors } from "../log/family.js";
import type { Kit } from "../resources/run-setup.js";
import { endRun } from "./end.js";
import { storeAndExecute } from "./execute.js";

const UNFINISHED: Readonly<Record<string, string>> = {
  length: "The reply was cut off at the model's output limit.",
  filtered: "The provider's content filter stopped the reply.",
};

/** A file whose bytes are lost is named in a note, so that it can't block every later request. */
async function loadMedia(engine: Engine, kit: Kit, context: Context): Promise<Map<Attachment, string>> {
  const media = new Map<Attachment, string>();
  for (const file of shownMedia(context, kit.model.accepts)) {
    try {
      media.set(file, kit.media.get(file) ?? Buffer.from(await engine.blobs.get(file.blob)).toString("base64"));
    } catch (error) {
      if (!(error instanceof PerdureError) || (error.code !== "not_found" && error.code !== "damaged")) throw error;
    }
  }
  return media;
}

async function storeReply(
  held: HeldSession,
  kit: Kit,
  reply: Extract<ModelOutcome, { kind: "reply" }>,
  signal: AbortSignal,
): Promise<void> {
  const { parts, finish, usage } = reply;
  const unfinished = UNFINISHED[finish];
  const events: SessionEvent[] = [
    ...(held.justWoke ? [{ type: "woke" } as const] : []),
    { type: "reply", model: kit.model.id, parts, finish, usage },
    ...(unfinished ? [{ type: "notice", audience: "both", text: unfinished } as const] : []),
  ];
  held.justWoke = false;
  const also = toAncestors(held.header, [{ type: "spent", usage }]);
  if (held.header.run?.stopping) await held.append(events, { also });
  else if (parts.some((part) => part.type === "call")) await storeAndExecute(held, kit, { events, also }, signal);
  // `decide` would end the run next. Doing both in one commit saves a sync on every turn.
  else await endRun(held, { outcome: "completed" }, { events, also, text: textOf(parts) });
}

/** One request to the model. */
export async function generate(held: HeldSession, kit: Kit, signal: AbortSignal): Promise<void> {
  const { engine, id, state } = held;
  const { model } = kit;
  kit.media = await loadMedia(engine, kit, state.context);
  // A reply that could not be stored, as on a full disk, is not paid for again.
  const request = `${model.id}/${state.context.items.at(-1)?.seq}`;
  const unstored = engine.unstoredReplies.get(id);
  engine.unstoredReplies.delete(id);
  const outcome =
    unstored?.request === request
      ? unstored.outcome
      : await model.generate({
          prompt: buildPrompt(state.context, model.id, kit.media),
          tools: kit.specs,
          cacheKey: id,
          signal,
          onDelta: (delta) => engine.live.write(id, state.header.head, delta),
        });
  engine.live.endDraft(id);
  if (outcome.kind === "reply") {
    await storeReply(held, kit, outcome, signal).catch((error: unknown) => {
      if (!held.lost && held.state.context.items.at(-1) === state.context.items.at(-1))
        engine.unstoredReplies.set(id, { request, outcome });
      throw error;
    });
  } else if (outcome.kind === "failure") {
    await held.append([
      { type: "model_failed", failure: { ...outcome.failure, message: engine.mask(outcome.failure.message) } },
    ]);
  } else if (signal.reason === "cancelled" && outcome.text.trim() !== "") {
    // The person has read this much, so it stays.
    const parts = [{ type: "text" as const, text: outcome.text }];
    await held.append([{ type: "reply", model: model.id, parts, finish: "other", usage: NO_USAGE }]);
  }
}
