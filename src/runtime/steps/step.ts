import type { Also } from "../../session/family.js";
import type { CallPart } from "../../session/format/content.js";
import type { Entry, SessionEvent } from "../../session/format/events.js";
import type { Header, State } from "../../session/format/state.js";
import type { DecisionOf } from "../../session/policy/decision.js";
import type { RunSetup } from "../resources/run-setup.js";
import type { SessionResources } from "../resources/session-resources.js";

/** What a step sees of its session. It follows the log, so `state` may have moved on after an `await`. */
export interface SessionView {
  readonly id: string;
  readonly state: State;
  readonly header: Header;
  readonly resources: SessionResources;
  /** Undefined until the run is prepared. */
  readonly setup: RunSetup | undefined;
  /** The next reply is the first since the session slept. */
  readonly justWoke: boolean;
  /** Stops the step. Its reason is "cancelled" by a person, or "leaving" when another process will go on. */
  readonly signal: AbortSignal;
  /** A call of the last reply as the model wrote it, where the log has it masked. Undefined after a wake. */
  exactCall(id: string): CallPart | undefined;
}

/** What a step returns. The driver writes it. */
export interface Commit {
  /** A function is for events that hold only for one state: it is called again if the log moves first. */
  events: readonly SessionEvent[] | ((state: State) => readonly SessionEvent[]);
  also?: Also;
  /** The opening events of a sub-agent, which is made first. */
  create?: readonly SessionEvent[];
  /** Other sessions that the commit gives work to. */
  wake?: readonly string[];
  setup?: RunSetup;
  /** Neither the events nor `next` would do harm if a power cut made them happen again, so their sync need not be waited for. */
  syncsLate?: boolean;
  /** Work that may begin only once these events are stored. Each result is committed as it comes. */
  next?(stored: readonly Entry[], session: SessionView): Promise<Commit>[];
}

/** The steps that differ with the kind of agent. */
export interface AgentSteps {
  prepare(): Promise<Commit>;
  generate(): Promise<Commit>;
  end(decision: DecisionOf<"end">): Promise<Commit>;
}

export type FixedCommit = Commit & { events: readonly SessionEvent[] };

/** A session that an operation has to itself, between two steps. */
export interface ExclusiveSession extends SessionView {
  /** The entries as stored, without those that had become moot. */
  commit(commit: Commit): Promise<Entry[]>;
}

export function setupOf({ setup }: SessionView): RunSetup {
  if (!setup) throw new Error("A step that needs the model or tools was chosen before they were prepared.");
  return setup;
}
