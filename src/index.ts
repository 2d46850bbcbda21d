import type { LanguageModelV3 } from "@ai-sdk/provider";
import { OwnerName } from "./api/admin.js";
import type { Sessions } from "./api/sessions.js";
import type { ToolDefinition } from "./api/tool-definition.js";
import { PerdureError } from "./base/errors.js";
import { validate } from "./base/validate.js";
import { type Flags, loadSettings } from "./config/load.js";
import { idOfCustom } from "./model/models.js";
import { toolFrom } from "./runtime/library/custom-tool.js";
import { type Agent, type SessionHandle, sessionHandle } from "./runtime/library/session-handle.js";
import { openHost } from "./runtime/open-host.js";
import { ADMIN } from "./session/format/state.js";
import type { Tool } from "./tools/tool.js";
// The CLI loads these on demand. A program needs them for its first message, which should not wait for them.
import "./model/load.js";
import "./store/sqlite/index.js";

export type { TranscriptMessage } from "./api/completion.js";
export type { Sessions } from "./api/sessions.js";
export { defineTool, type ToolCall, type ToolDefinition } from "./api/tool-definition.js";
export type { Message, RunResult, Session, StreamItem } from "./api/views.js";
export { type ErrorCode, PerdureError } from "./base/errors.js";
export {
  type CompleteOptions,
  type Completion,
  complete,
} from "./runtime/completion/complete.js";
export type { SessionHandle } from "./runtime/library/session-handle.js";

type GatewaySetting = "url" | "token" | "allowedHosts" | "logLevel" | "channels";

/** Any other setting may be given here too. It then outranks the environment and config.json. */
export interface RuntimeOptions extends Omit<Flags, "model" | "tools" | GatewaySetting> {
  /** Such as `anthropic/claude-sonnet-4-5`, or an AI SDK language model. The default is the configured one. */
  model?: string | LanguageModelV3;
  /** Tools from `defineTool`, and names of built-in ones, such as `"shell"` or `"mcp__*"`. The default is none. */
  tools?: readonly (string | ToolDefinition)[];
  /** Also take up, unasked, every unfinished run and due schedule that this program has the model and tools for. */
  serve?: boolean;
  /** The default writes to stderr. */
  onWarning?: (message: string) => void;
}

export interface Runtime {
  /** The session with this name or id. Names are per owner, and the default owner is the admin. */
  session(nameOrId: string, options?: { owner?: string; cwd?: string }): SessionHandle;
  /** Everything else that can be done with an owner's sessions: list, fork, rewind, search, schedule. */
  sessions(owner?: string): Sessions;
  /** Lets runs under way finish, for up to `drainMs`. The rest stays stored, and goes on in a later process. */
  close(): Promise<void>;
}

async function toolsFrom(given: RuntimeOptions["tools"] = []): Promise<{ tools: Tool[]; names: string[] }> {
  if (!Array.isArray(given)) throw new PerdureError("invalid", "The option tools must be an array.");
  const tools: Tool[] = [];
  const names: string[] = [];
  for (const each of given) {
    const tool = typeof each === "string" ? await builtIn(each) : toolFrom(each);
    const name: string = tool?.name ?? each;
    if (names.includes(name)) throw new PerdureError("invalid", `Two tools are named ${name}.`);
    names.push(name);
    if (tool) tools.push(tool);
  }
  return { tools, names };
}

/** Undefined for a name that stands for MCP tools. */
async function builtIn(name: string): Promise<Tool | undefined> {
  const { BUILTIN_TOOLS, builtinNamed } = await import("./tools/builtin.js");
  const tool = builtinNamed(name);
  if (tool || name.startsWith("mcp__")) return tool;
  const known = BUILTIN_TOOLS.map((each) => each.name).join(", ");
  throw new PerdureError("invalid", `There is no built-in tool named "${name}". They are: ${known}.`);
}

function warnOnStderr(message: string): void {
  process.stderr.write(`perdure: ${message}\n`);
}

export async function openRuntime(options: RuntimeOptions = {}): Promise<Runtime> {
  const { model, tools: given, serve = false, onWarning = warnOnStderr, ...flags } = options;
  const { tools, names } = await toolsFrom(given);
  const objects = model === undefined || typeof model === "string" ? [] : [model];
  const named = typeof model === "string" ? model : undefined;
  const settings = { ...loadSettings({ ...flags, model: named }, process.env), tools: names };
  const mcp = names.length > tools.length;
  const host = await openHost({ settings, serve, models: objects, tools, mcp, warn: onWarning });
  const { instructions, approve } = flags;
  const agent: Agent = { model: objects[0] ? idOfCustom(objects[0]) : named, tools: names, instructions, approve };
  const sessions = (owner?: string): Sessions =>
    host.sessions(owner === undefined || owner === ADMIN ? ADMIN : validate(OwnerName, owner, "owner"));
  return {
    session: (nameOrId, { owner, cwd } = {}) => sessionHandle(sessions(owner), nameOrId, agent, cwd),
    sessions,
    close: () => host.close({ finishRuns: true }),
  };
}
