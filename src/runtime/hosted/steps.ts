import { PerdureError } from "../../base/errors.js";
import type { ModelRequest } from "../../model/model.js";
import { toAncestors } from "../../session/family.js";
import type { SessionEvent } from "../../session/format/events.js";
import { notice } from "../../session/policy/decision.js";
import { eventsOfOutcome, spendingOf } from "../../session/policy/reply.js";
import { recordHandedKey } from "../../workspace/snapshots/handed-keys.js";
import { redeployment } from "../agents/deployed.js";
import { checkpointOutsideChanges, savedIfPossible } from "../resources/checkpoints.js";
import type { Services } from "../services.js";
import { endRun } from "../steps/end.js";
import { type AgentSteps, type Commit, type SessionView, setupOf } from "../steps/step.js";
import { noticeOfNotes } from "../steps/warnings.js";
import { refusalOf } from "./agents.js";
import { Conversation } from "./conversation.js";
import { handedKeysOf, type Named, nestingWarning } from "./launch.js";
import { HOSTED_TOOLS, runners } from "./tools.js";

const NO_BRIEFING = { instructions: "", environment: "", conventions: "", memory: "", skills: "" };
const CUT_OFF =
  "The agent's process ended in the middle of its turn. It starts again from its last finished turn, and is told " +
  "what the log holds since. A call that it had begun may be half done.";
const EARLY_ENDS: Readonly<Record<string, string>> = {
  length: "The agent stopped at its model's output limit.",
  filtered: "The agent's model refused to go on.",
  other: "The agent ended its turn early.",
};

async function conversationOf(services: Services, { resources }: SessionView, agent: Named): Promise<Conversation> {
  const workspace = await resources.workspace();
  const known = runners.get(workspace);
  if (known instanceof Conversation && known.agent.name === agent.name) return known;
  if (known instanceof Conversation) await known.stop();
  for (const key of handedKeysOf(agent, services.settings)) await recordHandedKey(services.settings.home, key);
  resources.wakeNotes.push(...nestingWarning(agent, workspace.sandbox));
  const conversation = new Conversation(services, agent, workspace);
  runners.set(workspace, conversation);
  return conversation;
}

/** The agent may change files without asking, so they are saved before it hears the message. */
async function prepare(services: Services, session: SessionView, agent: Named): Promise<Commit> {
  const { state, header, resources } = session;
  const refusal = refusalOf(services.settings, header.owner, agent.name, header.group);
  if (refusal) throw new PerdureError("forbidden", refusal);
  const redeployed = redeployment(services, header);
  if (redeployed) return { events: [redeployed] };
  const conversation = await conversationOf(services, session, agent);
  const events: SessionEvent[] = state.context.briefing ? [] : [{ type: "briefed", briefing: NO_BRIEFING }];
  const wasUnderWay = header.run !== null && header.run.steps + header.run.recoveries > 0;
  const notes = [...(wasUnderWay && !conversation.isMidTurn ? [CUT_OFF] : []), ...resources.wakeNotes.splice(0)];
  events.push(...noticeOfNotes(notes));
  // The report of a call that was cut off lists what changed since the last checkpoint.
  if (!header.run?.calls.some(({ phase }) => phase === "started"))
    events.push(...(await checkpointOutsideChanges(services, session, wasUnderWay ? "turn" : "run")));
  const model = await services.models.get(header.model);
  const setup = {
    madeFor: state,
    model,
    tools: HOSTED_TOOLS,
    specs: [],
    agentContext: undefined,
    project: undefined,
    reviewsCalls: false,
  };
  return { events, setup };
}

function checkpointTurn(services: Services, session: SessionView): Promise<SessionEvent[]> {
  return savedIfPossible(
    session.signal,
    () => checkpointOutsideChanges(services, session, "turn"),
    (reason) => [notice("people", `No checkpoint was taken after this turn: ${reason}`)],
  );
}

/** The agent's files and the workspace's are saved in the commit that holds the turn's last reply. */
async function generate(services: Services, session: SessionView, agent: Named): Promise<Commit> {
  const { id, state, header, signal, justWoke } = session;
  const conversation = await conversationOf(services, session, agent);
  const model = { ...setupOf(session).model, generate: (request: ModelRequest) => conversation.reply(state, request) };
  const onDelta: ModelRequest["onDelta"] = (delta) => services.live.write(id, header.head, delta);
  const outcome = await services.effects
    .model({ header, purpose: "reply", model, request: { prompt: [], tools: [], signal, onDelta } })
    .finally(() => services.live.endDraft(id));
  const events = conversation.events.splice(0);
  const also = toAncestors(header, spendingOf(outcome));
  if (outcome.kind !== "reply") {
    const cancelled = signal.reason === "cancelled";
    if (outcome.kind === "aborted" && !cancelled) events.push({ type: "notice", audience: "both", text: CUT_OFF });
    events.push(...(await checkpointTurn(services, session)));
    return { events: [...events, ...eventsOfOutcome(outcome, { model: model.id, justWoke, cancelled })], also };
  }
  const { parts, finish, usage } = outcome;
  if (justWoke) events.push({ type: "woke" });
  if (!conversation.isMidTurn) {
    const [checkpoint, saved] = await Promise.all([checkpointTurn(services, session), conversation.save()]);
    events.push(...checkpoint, saved);
  }
  events.push({ type: "reply", model: model.id, parts, finish, usage });
  const early = EARLY_ENDS[finish];
  return { events: early ? [...events, notice("people", early)] : events, also };
}

export function hostedSteps(services: Services, session: SessionView, agent: Named): AgentSteps {
  return {
    prepare: () => prepare(services, session, agent),
    generate: () => generate(services, session, agent),
    // A run that is cancelled, or stopped at a limit, must not leave the agent at work.
    async end(decision): Promise<Commit> {
      const { opened } = session.resources;
      const conversation = opened && runners.get(opened);
      if (!(conversation instanceof Conversation)) return endRun(services, session, decision);
      conversation.forgetApproval();
      if (!conversation.isMidTurn) return endRun(services, session, decision);
      await conversation.stop();
      const saved = await checkpointTurn(services, session);
      const { events, ...rest } = await endRun(services, session, decision);
      return { ...rest, events: (state) => [...saved, ...(typeof events === "function" ? events(state) : events)] };
    },
  };
}
