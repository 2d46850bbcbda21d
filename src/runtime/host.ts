import type { AnyAgent } from "../api/agent-definition.js";
import type { LocalRuntime } from "../api/local-admin.js";
import type { SdkModel } from "../api/sdk-model.js";
import type { Settings } from "../config/settings.js";
import type { Tool } from "../tools/tool.js";
import type { Interceptor } from "./effects.js";

export interface HostOptions {
  settings: Settings;
  /** Take up every due session that this runtime can run. Otherwise it runs only those that it is asked about. */
  serve: boolean;
  /** With no model configured, use `offline` instead of refusing. */
  offlineFallback?: boolean;
  /** The first is the default. */
  models?: readonly SdkModel[];
  /** From `defineAgent`. Every new session then gets one of them, by default the first. */
  agents?: readonly AnyAgent[];
  /** The hosted agent that is the default in their place. */
  hostedDefault?: string;
  /** The product's own agents, which `ProjectAdmin` makes sessions of and no list offers. */
  internalAgents?: readonly AnyAgent[];
  /** The id of the model for those of `agents` that name none. Without it each session chooses. */
  agentModel?: string;
  /** The default is every built-in tool. */
  tools?: readonly Tool[];
  /** Whether MCP servers are used. The default is yes with the default tools, and no otherwise. */
  mcp?: boolean;
  /** Links around every model call and tool call, the outermost first. */
  interceptors?: readonly Interceptor[];
  now?: () => number;
  warn: (message: string) => void;
}

/** An open runtime. Only the code that opened it sees more than `LocalRuntime`. */
export interface Host extends LocalRuntime {
  /** Lets steps under way, or with `finishRuns` whole runs, finish for up to `drainMs`. The rest stays stored. */
  close(options?: { drainMs?: number; finishRuns?: boolean; signal?: AbortSignal }): Promise<void>;
}
