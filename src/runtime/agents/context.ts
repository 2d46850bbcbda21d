import { PerdureError } from "../../base/errors.js";
import { parentOf } from "../../session/family.js";
import type { Header } from "../../session/format/state.js";
import { listingOf, type Uses } from "../services.js";
import { agentOf } from "./agent.js";
import { bounded } from "./bounded.js";

/** A sub-agent that loads no context of its own gets its parent's. Undefined when `signal` fired first. */
export async function loadContext(
  services: Uses<"agents" | "store">,
  header: Header,
  signal: AbortSignal,
): Promise<{ context: unknown } | undefined> {
  const agent = agentOf(services, header);
  if (!agent) return { context: undefined };
  const parent = parentOf(header);
  if (parent && !(header.spawn?.named && agent.hooks.context))
    return loadContext(services, (await listingOf(services, parent)).header, signal);
  const facts = { session: header.id, owner: header.owner, signal };
  const loaded = await bounded(agent, "context", signal, () => agent.hooks.context?.(facts));
  if ("value" in loaded) return { context: loaded.value };
  if (signal.aborted) return undefined;
  throw new PerdureError("failed", loaded.failure);
}
