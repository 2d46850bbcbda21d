import type { Sessions } from "../api/sessions.js";
import { PerdureError } from "../base/errors.js";
import type { Settings } from "../config/settings.js";
import type { ModelOutcome, Models } from "../model/model.js";
import type { Entry, SessionEvent } from "../session/format/events.js";
import type { Header } from "../session/format/state.js";
import type { Blobs } from "../store/blobs.js";
import type { Peers } from "../store/peers.js";
import type { Appended, AppendOptions, Listed, Store } from "../store/store.js";
import type { Tool } from "../tools/tool.js";
import type { Workspaces } from "../workspace/workspace.js";
import { boundElsewhere, nodeIsAway } from "./cluster/bound.js";
import type { Scheduler } from "./engine/scheduler.js";
import type { Live } from "./log/live.js";

/** The parts that every step and operation works with. */
export interface Core {
  readonly settings: Settings;
  readonly store: Store;
  readonly blobs: Blobs;
  readonly models: Models;
  readonly workspaces: Workspaces;
  readonly tools: ReadonlyMap<string, Tool>;
  readonly mcp: boolean;
  /** Whether it takes up due sessions unasked. */
  readonly serve: boolean;
  /** The model of a new session that names none. */
  readonly defaultModel: string | undefined;
  /** By session: a reply whose append failed, and which request it answers. */
  readonly unstoredReplies: Map<string, { request: string; outcome: ModelOutcome }>;
  readonly live: Live;
  readonly scheduler: Scheduler;
  /** Only in a cluster. */
  readonly peers?: Peers;
  /** In a cluster, makes an owner's sessions reach those that are awake on, or bound to, another node. */
  acrossNodes?(here: Sessions, owner: string): Sessions;
  now(): number;
  warn(message: string): void;
  /** Makes text fit for the log: well formed, and free of secrets. */
  clean(text: string): string;
}

export function unknownSession(session: string): PerdureError {
  return new PerdureError(
    "not_found",
    `There is no session "${session}". \`perdure list --all\` shows those that exist.`,
  );
}

export async function listingOf(core: Core, session: string): Promise<Listed> {
  const listed = await core.store.get(session);
  if (!listed) throw unknownSession(session);
  return listed;
}

/** Every append in this process goes through here, so that awake sessions see it at once. */
export async function appendTo(
  core: Core,
  session: string,
  events: readonly SessionEvent[],
  options?: AppendOptions,
): Promise<Appended> {
  const appended = await core.store.append(session, events, options);
  if (appended.kind !== "appended") return appended;
  await core.scheduler.held(session)?.absorb(appended.entries);
  for (const other of options?.also ?? []) core.scheduler.recheck(other.session);
  return appended;
}

/** Appends events that hold only for the header that they were made from, making them again if the log moved. */
export async function appendOnHeader(
  core: Core,
  session: string,
  eventsFor: (header: Header) => readonly SessionEvent[] | Promise<readonly SessionEvent[]>,
): Promise<Entry[]> {
  for (;;) {
    const { header } = await listingOf(core, session);
    const appended = await appendTo(core, session, await eventsFor(header), { ifHead: header.head });
    if (appended.kind === "appended") return appended.entries;
  }
}

export const MCP_PREFIX = "mcp__";

export function hasTool(core: Core, name: string): boolean {
  return core.tools.has(name) || (core.mcp && name.startsWith(MCP_PREFIX));
}

/** Why this runtime can't run the session. Undefined when it can. */
export function obstacleTo(core: Core, header: Header): string | undefined {
  const node = boundElsewhere(core, header);
  if (node !== undefined) return nodeIsAway(node);
  const missing = header.tools.filter((name) => !hasTool(core, name));
  if (missing.length === 0) return core.models.problem(header.model);
  return `The session needs tools that this program lacks (${missing.join(", ")}). Continue it in one that has them.`;
}

/** The obstacle to tell people of. There is none while the node that has the session's directory is there to run it. */
export function whyStuck(core: Core, header: Header): string | undefined {
  const node = boundElsewhere(core, header);
  return node === undefined || core.peers?.seemsAway(node) ? obstacleTo(core, header) : undefined;
}
