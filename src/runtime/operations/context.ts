import type { Compact } from "../../api/requests.js";
import { messageFrom } from "../../api/transcript.js";
import type { ContextView } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { Model } from "../../model/model.js";
import { budgetFor } from "../../session/context/compaction.js";
import { itemTokens, requestTokens, sum, textTokens, toolTokens } from "../../session/context/tokens.js";
import { cleared } from "../../session/fold/rebase.js";
import { textOf } from "../../session/format/calls.js";
import type { ToolSpec } from "../../session/format/content.js";
import {
  BRIEFING_SECTIONS,
  type Briefing,
  type Context,
  type Header,
  type Item,
  type State,
} from "../../session/format/state.js";
import { isReadOnly } from "../../session/policy/permissions.js";
import { chargeRequest } from "../access/owner-limits.js";
import { agentOf } from "../agents/agent.js";
import type { Engine } from "../engine/engine.js";
import { obstacleTo } from "../engine/runnable.js";
import { entryAt } from "../log/contents.js";
import { briefingOf, specsOf, toolsOf } from "../resources/run-setup.js";
import { listingOf } from "../services.js";
import { checkIsAtRest } from "./checks.js";
import { afterCutOffCommand } from "./command.js";
import { endWaitingRun } from "./control.js";
import { stateOf } from "./state-at.js";
import { until } from "./until.js";

// Seeing and shaping what the model is sent.

const PREVIEW_LENGTH = 100;
/** Pins are in every request, so they must leave room for the conversation. */
const PINS_SHARE = 0.2;

function part(name: string, text: string, tokens = textTokens(text)): ContextView["parts"][number] {
  return { name, tokens, preview: oneLine(text, PREVIEW_LENGTH) };
}

function wordsOf(item: Item | undefined): string {
  return item?.kind === "reply" ? textOf(item.parts) : (item?.text ?? "");
}

function partsOf({ briefing, summary, carried, items }: Context, tools: readonly ToolSpec[]): ContextView["parts"] {
  const conversation = `${items.length} messages, the last: ${wordsOf(items.at(-1))}`;
  return [
    ...BRIEFING_SECTIONS.map((section) => part(section, briefing?.front[section] ?? "")),
    part("tools", tools.map(({ name }) => name).join(", "), toolTokens(tools)),
    part("summary", summary ?? ""),
    part("pins and todos", carried),
    part("conversation", conversation, sum(items, itemTokens)),
  ].filter(({ tokens }) => tokens > 0);
}

/** After a compaction or a clear. Only a run opens the workspace, so what the last one read there stands for it. */
async function nextBriefing(engine: Engine, state: State, model: Model): Promise<Briefing> {
  const { briefing } = await briefingOf(engine, state, model, undefined);
  const [last] = await engine.store.read(state.header.id, { newestFirst: true, limit: 1, types: ["briefed"] });
  if (last?.type !== "briefed") return briefing;
  return { ...last.briefing, instructions: briefing.instructions };
}

export async function contextOf(engine: Engine, header: Header): Promise<ContextView> {
  const state = await stateOf(engine, header);
  const model = await engine.models.get(header.model);
  await model.measure?.(false, new AbortController().signal);
  const tools =
    engine.scheduler.held(header.id)?.setup?.specs ??
    specsOf(state, toolsOf(engine, state, [], isReadOnly(header) && (await engine.workspaces.confines())));
  const front = state.context.briefing?.front ?? (await nextBriefing(engine, state, model));
  const context = { ...state.context, briefing: { front, latest: front } };
  return {
    model: model.id,
    window: model.window,
    budget: budgetFor({ ...state, context }, tools, model),
    tokens: requestTokens(context, tools),
    saved: context.saved,
    parts: partsOf(context, tools),
  };
}

export async function compact(engine: Engine, header: Header, { focus }: Compact): Promise<void> {
  if (agentOf(engine, header)?.hosted)
    throw new PerdureError("invalid", `${header.agent} compacts its own context. To start afresh, clear the session.`);
  const obstacle = obstacleTo(engine, header);
  if (obstacle && !(await listingOf(engine, header.id)).held) throw new PerdureError("invalid", obstacle);
  await chargeRequest(engine.store.records, header.owner, engine.now());
  await engine.log.append(header.id, [{ type: "compaction_requested", focus }]);
  await until(engine, header.id, ({ compaction }) => !compaction?.requested);
  const [end] = await engine.store.read(header.id, {
    after: header.head,
    limit: 1,
    types: ["compacted", "cancel_requested"],
  });
  if (end?.type === "cancel_requested")
    throw new PerdureError("failed", "The compaction was cancelled. The context is as before.");
}

export async function clear(engine: Engine, header: Header): Promise<void> {
  await endWaitingRun(engine, await afterCutOffCommand(engine, header), "clear");
  await engine.log.appendOnHeader(header.id, async (current) => {
    checkIsAtRest(current, "clear");
    return [cleared(await stateOf(engine, current), engine.now())];
  });
}

async function checkRoomFor(engine: Engine, header: Header, texts: readonly string[]): Promise<void> {
  if (engine.models.problem(header.model)) return;
  const room = Math.floor((await engine.models.get(header.model)).window * PINS_SHARE);
  if (sum(texts, textTokens) <= room) return;
  throw new PerdureError(
    "limit",
    `Pins may take ${room} tokens, a fifth of the window. Unpin a message, or pin a shorter one.`,
  );
}

export async function pin(engine: Engine, header: Header, seq: number, pinned: boolean): Promise<void> {
  const entry = await entryAt(engine, header.id, seq);
  const message = entry && messageFrom(entry);
  if (!message?.text || message.queued) {
    throw new PerdureError(
      "invalid",
      `Entry ${seq} is no message with text in the conversation, so it can't be pinned.`,
    );
  }
  const { pins } = (await stateOf(engine, header)).context;
  if (pins.some((each) => each.seq === seq) === pinned) return;
  if (pinned) await checkRoomFor(engine, header, [...pins.map(({ text }) => text), message.text]);
  await engine.log.append(header.id, [{ type: "pinned", message: seq, text: pinned ? message.text : null }]);
}
