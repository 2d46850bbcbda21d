import { ignoring } from "../../base/errors.js";
import type { ModelRequest } from "../../model/model.js";
import { isConversation } from "../../session/context/cache.js";
import { shownMedia, unseenMedia } from "../../session/context/media.js";
import { buildPrompt } from "../../session/context/prompt.js";
import { toAncestors } from "../../session/family.js";
import { callsOf, saidSinceReply } from "../../session/format/calls.js";
import type { Attachment, ToolSpec } from "../../session/format/content.js";
import type { SessionEvent } from "../../session/format/events.js";
import { eventsOfOutcome, spendingOf } from "../../session/policy/reply.js";
import type { Uses } from "../services.js";
import { type Commit, type SessionView, setupOf } from "./step.js";
import { warnOnce } from "./warnings.js";

/** A file whose bytes are lost is named in a note, so that it can't block every later request. */
async function loadMedia({ blobs }: Uses<"blobs">, session: SessionView): Promise<Map<Attachment, string>> {
  const media = new Map<Attachment, string>();
  for (const file of shownMedia(session.state.context, setupOf(session).model)) {
    const read = async (): Promise<string> => Buffer.from(await blobs.get(file.blob)).toString("base64");
    const data = session.resources.media.get(file) ?? (await read().catch(ignoring("not_found", "damaged")));
    if (data !== undefined) media.set(file, data);
  }
  return media;
}

/** The caller may drop a tool before its call's turn comes, and the call must not then go to another of that name. */
function markCallerCalls(event: SessionEvent, callerTools: readonly ToolSpec[]): SessionEvent {
  if (event.type !== "reply") return event;
  const forCaller = callsOf(event.parts).flatMap((call, at) =>
    callerTools.some(({ name }) => name === call.name) ? at : [],
  );
  return forCaller.length > 0 ? { ...event, forCaller } : event;
}

/** One request to the model. */
export async function generate(
  services: Uses<"blobs" | "effects" | "live" | "settings" | "serve" | "warn">,
  session: SessionView,
): Promise<Commit> {
  const { id, state, header, resources, signal, justWoke } = session;
  const { model, specs, agentContext } = setupOf(session);
  resources.media = await loadMedia(services, session);
  const { promptCache } = services.settings;
  const warnings: string[] = [];
  const request: ModelRequest = {
    prompt: buildPrompt(state.context, model.id, resources.media),
    tools: specs,
    cacheKey: id,
    cache: promptCache !== "auto" ? promptCache : isConversation(state) ? "long" : "short",
    signal,
    onWarning: (text) => warnings.push(text),
    onDelta: (delta) => services.live.write(id, header.head, delta),
  };
  const outcome = await services.effects
    .model({ header, purpose: "reply", model, request, agentContext, said: saidSinceReply(state.context) })
    .finally(() => services.live.endDraft(id));
  const unseen = outcome.kind === "reply" ? unseenMedia(state.context, model) : [];
  return {
    events: [
      ...warnOnce(services, session, warnings),
      ...unseen.map((notice) => ({ type: "notice", audience: "people", ...notice }) as const),
      ...eventsOfOutcome(outcome, { model: model.id, justWoke, cancelled: signal.reason === "cancelled" }).map(
        (event) => markCallerCalls(event, state.context.callerTools),
      ),
    ],
    also: toAncestors(header, spendingOf(outcome)),
    // A call that has an effect is synced when it starts, and the reply with it.
    syncsLate: outcome.kind === "reply" && outcome.parts.some(({ type }) => type === "call"),
  };
}
