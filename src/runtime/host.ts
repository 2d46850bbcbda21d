import type { LanguageModelV3 } from "@ai-sdk/provider";
import type { LocalRuntime } from "../api/local-admin.js";
import type { NewMessage } from "../api/requests.js";
import type { Records } from "../base/records.js";
import type { Settings } from "../config/settings.js";
import type { Models } from "../model/model.js";
import type { ToolSpec } from "../session/format/content.js";
import type { Entry, EventOf } from "../session/format/events.js";
import type { Address } from "../session/format/schedule.js";
import type { Source } from "../session/format/state.js";
import type { Blobs } from "../store/blobs.js";
import type { ReadRange } from "../store/store.js";
import type { Tool } from "../tools/tool.js";
import type { Interceptor } from "./effects.js";

export interface HostOptions {
  settings: Settings;
  /** Take up every due session that this runtime can run. Otherwise it runs only those that it is asked about. */
  serve: boolean;
  /** With no model configured, use `offline` instead of refusing. */
  offlineFallback?: boolean;
  /** The first is the default. */
  models?: readonly LanguageModelV3[];
  /** The default is every built-in tool. */
  tools?: readonly Tool[];
  /** Whether MCP servers are used. The default is yes with the default tools, and no otherwise. */
  mcp?: boolean;
  /** Links around every model call and tool call, the outermost first. */
  interceptors?: readonly Interceptor[];
  now?: () => number;
  warn: (message: string) => void;
}

/** Where a message came from, and where the run that it starts will answer. */
export interface Origin {
  source: Source;
  replyTo?: Address;
}

/** What a surface may write to a log itself. `said` and `reply` add history, and are refused during a run. */
export type SurfaceEvent = EventOf<"annotated" | "notice" | "said" | "reply">;

/** What surfaces in this process get beyond `Sessions`. Its `session` arguments are full ids, with no owner check. */
export interface Host extends LocalRuntime {
  readonly settings: Settings;
  readonly records: Records;
  readonly blobs: Blobs;
  readonly models: Models;
  /** Undefined for a session that is gone. */
  ownerOf(session: string): Promise<string | undefined>;
  /** `Sessions.send` for a chat or a webhook. `repeat` is true when the key was used before. */
  deliver(session: string, message: NewMessage, origin: Origin): Promise<{ seq: number; repeat: boolean }>;
  record(session: string, events: readonly SurfaceEvent[]): Promise<Entry[]>;
  entries(session: string, range: ReadRange): Promise<Entry[]>;
  /** Offers tools that the caller runs. A call of one makes the run wait, across restarts, for `provide`. */
  setCallerTools(session: string, tools: readonly ToolSpec[]): Promise<void>;
  /** False when the call is not waiting for a result. */
  provide(session: string, call: string, output: string): Promise<boolean>;
  /** A hint that a session changed, or with null that any may have. */
  watch(listener: (session: string | null) => void): () => void;
  /** Rejects when the store can't be reached or the host is stopping. */
  ready(): Promise<void>;
  /** Lets steps under way, or with `finishRuns` whole runs, finish for up to `drainMs`. The rest stays stored. */
  close(options?: { drainMs?: number; finishRuns?: boolean }): Promise<void>;
}
