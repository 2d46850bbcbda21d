import type { Makeup } from "../../api/local-sessions.js";
import { UpdateSession } from "../../api/requests.js";
import { validate } from "../../base/validate.js";
import type { Header } from "../../session/format/state.js";
import { agentOf } from "../agents/agent.js";
import type { Engine } from "../engine/engine.js";
import { listingOf } from "../services.js";
import { chosenAgent } from "./agents.js";
import { stillAtWork } from "./checks.js";
import { update } from "./configure.js";

/** A run stays with the agent that began it, while the program has that agent. */
async function assignAgent(engine: Engine, header: Header, name: string): Promise<Header> {
  const agent = chosenAgent(engine, header.owner, name);
  if (!agent) return header;
  if (header.run && agentOf(engine, header)) throw stillAtWork("change the agent");
  await engine.log.append(header.id, [{ type: "configured", agent: agent.name, instructions: null }]);
  return (await listingOf(engine, header.id)).header;
}

/** The session follows the program: what that has changed applies from here on. */
export async function conform(engine: Engine, header: Header, makeup: Makeup, defaultAgent?: string): Promise<void> {
  const { model, tools, instructions = null, approve, cwd } = makeup;
  // With no agent named, a session keeps its own. One from before the program had agents gets the default.
  const agent = makeup.agent ?? header.agent ?? defaultAgent;
  const assigned = agent === undefined || agent === header.agent ? header : await assignAgent(engine, header, agent);
  // The rest was checked when the runtime was opened.
  if (cwd !== undefined) validate(UpdateSession, { cwd }, "change");
  await update(engine, assigned, { approve, cwd, ...(agent === undefined && { model, tools, instructions }) });
}
