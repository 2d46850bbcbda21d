import type { Fork } from "../../api/requests.js";
import type { Session } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { newSessionId } from "../../session/family.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import type { EventOf } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import { agentOf, setsItsOwn } from "../agents/agent.js";
import type { Engine } from "../engine/engine.js";
import { branchWorkspace } from "../resources/branch-workspace.js";
import { checkpointAt, checkpointNow } from "../resources/checkpoints.js";
import { customAmong } from "../resources/run-setup.js";
import { TOOLCHAIN, usesWorkspace } from "../resources/session-resources.js";
import { chosenAgent } from "./agents.js";
import { checkNotSubagent } from "./checks.js";
import { usableModel, usableTools } from "./configure.js";
import { stateAt } from "./state-at.js";
import { viewOf } from "./view.js";

async function forkPoint(
  engine: Engine,
  header: Header,
  at?: number,
): Promise<{ from: Header; checkpoint: Checkpoint | null }> {
  if (at === undefined) {
    // In the middle of a call the files may be half written.
    const midStep = header.exec !== undefined || header.run?.calls.some(({ phase }) => phase === "started");
    return { from: header, checkpoint: (midStep && header.checkpoint) || (await checkpointNow(engine, header)) };
  }
  const state = await stateAt(engine, header, at);
  return {
    from: state.header,
    checkpoint: (await checkpointAt(engine, header, state)) ?? (await checkpointNow(engine, header)),
  };
}

function configuredFor(engine: Engine, parent: Header, way: Pick<Fork, "model" | "agent">): EventOf<"configured">[] {
  const agent = way.agent === undefined ? agentOf(engine, parent) : chosenAgent(engine, parent.owner, way.agent);
  if (agent?.model && way.model && way.model !== agent.model)
    throw new PerdureError("invalid", setsItsOwn(agent.name, agent, "model"));
  const event: EventOf<"configured"> = { type: "configured" };
  if (way.agent !== undefined && agent) Object.assign(event, { agent: agent.name, instructions: null });
  if (way.agent !== undefined && !agent && parent.agent !== undefined) {
    const tools = usableTools(engine, parent.owner, undefined);
    const model = usableModel(engine, way.model ?? engine.defaultModel);
    Object.assign(event, { agent: null, model, tools, customTools: customAmong(engine, tools) });
  }
  if (way.model !== undefined) event.model = usableModel(engine, way.model);
  return Object.keys(event).length > 1 ? [event] : [];
}

/** One entry. The conversation is shared with the parent, and the files are made at first use. */
export async function fork(engine: Engine, header: Header, { at, name, ...way }: Fork): Promise<Session> {
  checkNotSubagent(header);
  const configured = configuredFor(engine, header, way);
  const { records } = engine.store;
  const id = newSessionId();
  const { from, checkpoint } = await forkPoint(engine, header, at);
  const workspace = await branchWorkspace(engine, header, id);
  const forked = await engine.log.create(
    [{ type: "forked", id, parent: header.id, name: name ?? null, workspace, checkpoint }, ...configured],
    from,
  );
  const toolchain = (await usesWorkspace(engine, header)) && (await records.get(TOOLCHAIN, header.id));
  if (toolchain) await records.put(TOOLCHAIN, id, toolchain.value, { session: id });
  return viewOf(engine, { header: forked, held: false });
}
