import { type Approval, type OperatorAnswer, OwnerName } from "./api/admin.js";
import type { AnyAgent, SdkTool } from "./api/agent-definition.js";
import type { LocalSessions } from "./api/local-sessions.js";
import type { Schema } from "./api/schema.js";
import type { SdkModel } from "./api/sdk-model.js";
import type { Sessions } from "./api/sessions.js";
import type { ToolDefinition } from "./api/tool-definition.js";
import type { Session } from "./api/views.js";
import { validate } from "./base/validate.js";
import { type Flags, loadSettings } from "./config/load.js";
import { idOfCustom } from "./model/models.js";
import { OPENED, type Opened } from "./runtime/library/opened.js";
import { type SessionHandle, sessionHandle } from "./runtime/library/session-handle.js";
import { toolsetOf } from "./runtime/library/toolset.js";
import { OPENER, type Opener, openHost } from "./runtime/open-host.js";
import { ADMIN } from "./session/format/state.js";

export type { Approval } from "./api/admin.js";
export { type AgentDefinition, type AnyAgent, codingAgent, defineAgent } from "./api/agent-definition.js";
export type { TranscriptMessage } from "./api/completion.js";
export type { Sessions } from "./api/sessions.js";
export type { Round, StepOptions, Steps, WaitOptions } from "./api/steps.js";
export { defineTool, type ToolCall, type ToolDefinition } from "./api/tool-definition.js";
export type { Message, ProgressItem, RunResult, Session, StreamItem } from "./api/views.js";
export { type ErrorCode, PerdureError } from "./base/errors.js";
export {
  type CompleteOptions,
  type Completion,
  complete,
} from "./runtime/library/complete.js";
export type { SessionHandle } from "./runtime/library/session-handle.js";

type OwnTool = ToolDefinition<unknown, unknown, string, Schema>;
type OutputOf<Agent> = Agent extends AnyAgent<infer Output> ? Output : never;
type GatewaySetting = "url" | "token" | "logLevel" | "agents";

/** Any other setting may be given here too. It then outranks the environment and config.json. */
export interface RuntimeOptions<Agent extends AnyAgent = AnyAgent>
  extends Omit<Flags, "model" | "tools" | GatewaySetting> {
  /** From `defineAgent`. Every new session then gets one of them, by default the first. */
  agents?: readonly Agent[];
  /** Such as `anthropic/claude-sonnet-4-5`, or an AI SDK language model. The default is the configured one. */
  model?: string | SdkModel;
  /** For sessions with no agent: tools of your own, and names of built-in ones, such as `"shell"` or `"mcp__*"`. The default is none. */
  tools?: readonly (string | OwnTool | Record<string, SdkTool>)[];
  /** Also take up, unasked, every unfinished run and due schedule that this program has the model and tools for. */
  serve?: boolean;
  /** The default writes to stderr. */
  onWarning?: (message: string) => void;
}

export interface SessionOptions {
  owner?: string;
  cwd?: string;
  /** One of the runtime's agents, or its name. */
  agent?: AnyAgent | string;
}

/** `Output` is that of any of its agents. */
export interface Runtime<Output = unknown> {
  /** The session with this name or id. Names are per owner, and the default owner is the admin. */
  session<Own>(nameOrId: string, options: SessionOptions & { agent: AnyAgent<Own> }): SessionHandle<Own>;
  session(nameOrId: string, options?: SessionOptions): SessionHandle<Output>;
  /** Everything else that can be done with an owner's sessions: list, fork, rewind, search, schedule. */
  sessions(owner?: string): Sessions;
  /** Gives a JSON value to the tools that wait for the event, and keeps it 7 days for later waits. Stored when it resolves. */
  emit(event: string, value?: unknown): Promise<void>;
  /** What waits for the operator, across owners, oldest first. */
  approvals(): Promise<Approval[]>;
  /** The operator's answer. It resolves once that is stored, and the run goes on in the background. */
  settle(session: string, id: string, answer: OperatorAnswer): Promise<Session>;
  /** Lets runs under way finish, for up to `drainMs`. The rest stays stored, and goes on in a later process. */
  close(): Promise<void>;
}

function warnOnStderr(message: string): void {
  process.stderr.write(`perdure: ${message}\n`);
}

export async function openRuntime<const Agent extends AnyAgent = AnyAgent>(
  options?: RuntimeOptions<Agent>,
): Promise<Runtime<OutputOf<Agent>>>;
export async function openRuntime(options: RuntimeOptions = {}): Promise<Runtime> {
  const { agents, model, tools: given, serve = false, onWarning: warn = warnOnStderr, ...flags } = options;
  const { tools, names } = await toolsetOf(given, warn);
  const models = model === undefined || typeof model === "string" ? [] : [model];
  const named = typeof model === "string" ? model : undefined;
  const modelId = models[0] ? idOfCustom(models[0]) : named;
  const settings = { ...loadSettings({ ...flags, model: named }, process.env), tools: names };
  const own = { models, tools: [...tools.values()], mcp: names.length > tools.size };
  const open: Opener = Reflect.get(options, OPENER) ?? openHost;
  const host = await open({ settings, serve, ...own, agents, agentModel: modelId, warn });
  const [instructions, approve] = [flags.instructions, flags.approve ? settings.approve : undefined];
  const sessions = (owner?: string): LocalSessions =>
    host.sessions(owner === undefined || owner === ADMIN ? ADMIN : validate(OwnerName, owner, "owner"));
  function session(nameOrId: string, { owner, cwd, agent }: SessionOptions = {}): SessionHandle {
    const name = typeof agent === "object" ? agent.name : agent;
    const makeup = { agent: name, model: modelId, tools: names, instructions, approve, cwd };
    return sessionHandle(sessions(owner), nameOrId, makeup, agents?.[0]?.name);
  }
  const emit: Runtime["emit"] = async (event, value) => void (await host.admin().emit(event, value));
  const runtime: Runtime = {
    session,
    sessions,
    emit,
    approvals: () => host.admin().approvals(),
    settle: (...answer) => host.admin().settleApproval(...answer),
    close: () => host.close({ finishRuns: true }),
  };
  const opened: Opened = { host, settings, agents: agents?.map(({ name }) => name) ?? [], warn };
  return Object.assign(runtime, { [OPENED]: opened });
}
