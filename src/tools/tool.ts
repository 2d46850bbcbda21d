import type { z } from "zod";
import type { Steps } from "../api/steps.js";
import type { ToolDisplay } from "../api/tool-display.js";
import type { Diff } from "../api/workspace-views.js";
import type { Records } from "../base/records.js";
import type { Settings } from "../config/settings.js";
import type { JsonObject } from "../session/format/content.js";
import type { SessionEvent } from "../session/format/events.js";
import type { Mask } from "../session/format/mask.js";
import type { Header, Preview, SeenFile } from "../session/format/state.js";
import type { Effect } from "../session/policy/permissions.js";
import type { Blobs } from "../store/blobs.js";
import type { Workspace } from "../workspace/workspace.js";
import type { ProjectSettings } from "./project-settings/index.js";

export type { Effect };

export interface ToolResult {
  /** The whole output. The runtime masks secrets, stores it and shortens what the model sees. */
  output: string;
  isError?: boolean;
  media?: { name: string; mediaType: string; bytes: Uint8Array }[];
  /** Committed together with the result. */
  events?: SessionEvent[];
  /** The files that the model now knows, because the call read or wrote them. */
  seen?: SeenFile[];
}

export interface Previewed {
  preview: Preview | undefined;
  /** The state that the preview holds for. If it differs once the call is allowed, the call does not run. */
  basis: string;
}

export interface Question {
  question: string;
  options?: string[];
}

/** The call rests as a pending question. The tool then runs again, and gets the answer and `progress` in `answered`. */
export interface Asking {
  ask: Question;
  progress: string;
}

/** The result will arrive later: from the sub-agent, or from a run of the tool after its wait or its question. */
export type Deferral = { child: string; deadline?: number } | { suspended: true } | Asking;

export interface History {
  search(query: string, limit: number): Promise<{ seq: number; snippet: string }[]>;
  /** An entry's whole text, with a long output read from its blob. */
  read(seq: number): Promise<string | undefined>;
}

export interface Subagents {
  /** Safe to repeat: one call has one child. Returns the child's id. With no `agent`, it is like its parent. */
  start(prompt: string, mode: "read" | "fork", agent?: string): Promise<string>;
  /** What `apply` would merge. */
  changes(child: string): Promise<Diff>;
  /** Merges a finished child's changes into this session's workspace. */
  apply(child: string): Promise<{ files: string[]; conflicts: string[] }>;
}

export interface ToolContext {
  header: Header;
  /** What the agent's `context` loaded for this run. */
  agentContext?: unknown;
  settings: Settings;
  /** Whether this process takes up sessions when they are due, as a gateway does. */
  serve: boolean;
  /** The rules and hooks of the project's `.claude` settings, when any hold. */
  project?: ProjectSettings;
  signal: AbortSignal;
  /** The same when the call is rerun after a crash, and different on every branch. */
  idempotencyKey: string;
  now: number;
  /** About how many characters of a result the model is shown. A tool that pages should fit a page in this. */
  room: number;
  workspace(): Promise<Workspace>;
  /** Each file that the model has read or written, as it then was. */
  seen: readonly SeenFile[];
  /** For text that is stored outside the log, or is cut before it is returned. */
  mask: Mask;
  blobs: Blobs;
  records: Records;
  history: History;
  subagents: Subagents;
}

/** A call that is really running, and not only being previewed, can also store steps. */
export interface RunContext extends ToolContext {
  steps: Steps;
  /** Set when the call goes on after its question. With no `text`, the person declined. */
  answered?: { progress: string; text: string | undefined };
  /** Takes output as it comes. Followers see its last lines, masked, until the call ends. */
  onOutput?: (chunk: Buffer) => void;
}

/** What the runtime provides, and tells the model about, only in sessions with a tool that uses it. */
export type Capability = "workspace" | "commands" | "memory" | "skills" | "subagents";

export interface Tool<Args = unknown> {
  name: string;
  description: string;
  input: z.ZodType<Args>;
  /** The JSON Schema that the model sees, when it is not derived from `input`. */
  parameters?: JsonObject;
  /** Whether a call that a crash cut off may run again. Otherwise the model is told that its outcome is unknown. */
  afterCrash(args: Args): "rerun" | "report";
  effect(args: Args): Effect;
  /** It runs in the sandbox but acts beyond it, so `approve: "sandbox"` does not cover it. */
  reachesOut?: boolean;
  /** It may run in plan mode though it has an effect, since it only reads or keeps the session's own notes. */
  whilePlanning?(args: Args): boolean;
  /** What stands in for it in plan mode and in read-only sub-agents. With no real sandbox, they get neither. */
  readOnlyForm?: Tool;
  /** Its calls are too unlike each other for one rule to cover them, so "always allow" is not offered. */
  asksEachTime?: boolean;
  /** A program defined it. It never stands in for a built-in tool of its name, nor that one for it. */
  custom?: boolean;
  /** It keeps masks out of files by itself. Any other call with an effect is refused if its arguments hold one. */
  takesMasks?: boolean;
  uses?: readonly Capability[];
  /** False leaves it out of a run's requests, where no call of it could work. */
  offered?(header: Header): boolean;
  /** Which sub-agents get it. The default is those that work in a fork, and not the read-only ones. */
  subagents?: "all" | "forks" | "none";
  /** A call is not run: it becomes a pending question, and the person's answer becomes its result. */
  asksPerson?: boolean;
  /** A call is not run: its arguments become the run's result. */
  givesResult?: boolean;
  /** Its definition is sent only once a call in the context has used or revealed it. */
  onDemand?: boolean;
  /** The `onDemand` tools that a call with these unchecked arguments reveals. */
  reveals?(args: JsonObject): readonly string[];
  display?: ToolDisplay;
  /** A line of the default instructions, which list such lines by ascending order. */
  advice?: readonly [order: number, line: string];
  /**
   * What "always allow" covers, given a call's string arguments: commands like this one, or the calls that give the
   * same pattern. The default is every call. Patterns are stored, so their wording must never change.
   */
  always?(args: Partial<Record<string, string>>): { command: string } | { pattern: string };
  /** Throws if the call can't work, so that nobody is asked about it. It has no effect, and sends nothing out. */
  check?(args: Args, context: ToolContext): Promise<void>;
  /** What an approval must show besides the arguments. If it throws, nobody is asked and the call fails. */
  preview?(args: Args, context: ToolContext): Promise<Previewed>;
  /** What it throws becomes an error result. */
  run(args: Args, context: RunContext): Promise<ToolResult | Deferral>;
}
