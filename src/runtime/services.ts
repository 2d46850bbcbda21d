import { PerdureError } from "../base/errors.js";
import type { Settings } from "../config/settings.js";
import type { Models } from "../model/model.js";
import type { Mask } from "../session/format/mask.js";
import type { Header } from "../session/format/state.js";
import type { Blobs } from "../store/blobs.js";
import type { Peers } from "../store/peers.js";
import type { Listed, Store } from "../store/store.js";
import type { Capability, Tool } from "../tools/tool.js";
import type { Workspaces } from "../workspace/workspace.js";
import { type Agents, toolboxOf } from "./agents/agent.js";
import type { Effects } from "./effects.js";
import type { Live } from "./log/live.js";

/** What a runtime is wired from. None of it can append to a log or wake a session. */
export interface Services {
  readonly settings: Settings;
  readonly store: Pick<Store, "records" | "get" | "read" | "baseAt" | "resolve" | "list" | "search">;
  readonly blobs: Blobs;
  readonly models: Models;
  readonly workspaces: Workspaces;
  readonly agents: Agents;
  /** Whether new sessions get the built-in coding agent, which each of them may configure. */
  readonly builtInAgent: boolean;
  /** The tools of sessions that record no agent. */
  readonly tools: ReadonlyMap<string, Tool>;
  readonly effects: Effects;
  readonly live: Live;
  readonly mcp: boolean;
  /** Whether it takes up due sessions unasked. */
  readonly serve: boolean;
  /** The model of a new session that names none. */
  readonly defaultModel: string | undefined;
  /** Only in a cluster. */
  readonly peers?: Peers;
  /** For text that goes into a blob or back to a caller. Events are masked by the writer. */
  readonly mask: Mask;
  /** Adds to what `mask` hides, for secrets that appear while the runtime is open. */
  hide(secrets: readonly string[]): void;
  now(): number;
  warn(message: string): void;
}

/** A function's parameter says which services it may touch. */
export type Uses<Name extends keyof Services> = Pick<Services, Name>;

export function toolsUse(services: Uses<"agents" | "tools">, header: Header, capability: Capability): boolean {
  const tools = toolboxOf(services, header);
  return header.tools.some((name) => tools.get(name)?.uses?.includes(capability));
}

export function unknownSession(session: string): PerdureError {
  return new PerdureError(
    "not_found",
    `There is no session "${session}". \`perdure list --all\` shows those that exist.`,
  );
}

export async function listingOf({ store }: Uses<"store">, session: string): Promise<Listed> {
  const listed = await store.get(session);
  if (!listed) throw unknownSession(session);
  return listed;
}
