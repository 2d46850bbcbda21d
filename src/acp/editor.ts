import { isAbsolute } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import { MODES } from "../api/modes.js";
import type { NewMessage } from "../api/requests.js";
import type { Sessions } from "../api/sessions.js";
import { commandIn } from "../api/typed-text.js";
import type { Session } from "../api/views.js";
import { messageOf, PerdureError } from "../base/errors.js";
import { allPages } from "../base/pages.js";
import { validate } from "../base/validate.js";
import { Approve } from "../session/format/state.js";
import { entriesOf } from "./mcp-servers.js";
import { messageOfPrompt } from "./prompt.js";
import { Turn } from "./turn.js";
import { planOf, updatesOf } from "./updates.js";

export interface EditorOptions {
  sessions: Sessions;
  create(cwd: string): Promise<Session>;
  /** Gets a session to work in, which follows its directory if that has moved to `cwd`. */
  open(session: string, cwd: string): Promise<Session>;
  /** Gives a session the editor's MCP servers, written as in `mcpServers`, in place of those it had from an editor. */
  useServers(session: string, entries: Record<string, object>): Promise<void>;
  warn(message: string): void;
}

const PAGE = 1000;
const MODE_NAMES: Record<Approve, string> = {
  ask: "Ask before changes",
  sandbox: "Allow what stays in the sandbox",
  auto: "Allow everything",
  plan: "Plan first",
};
const AVAILABLE_MODES = Approve.options.map((id) => ({ id, name: MODE_NAMES[id], description: MODES[id] }));

function modesOf({ approve }: Session): acp.SessionModeState {
  return { currentModeId: approve, availableModes: AVAILABLE_MODES };
}

/** A request's prompt, from its arrival to its answer. */
interface Prompting {
  cancelled: boolean;
  sent: boolean;
}

/** What one editor does with the sessions. */
export class Editor {
  readonly #sessions: Sessions;
  readonly #turns = new Map<string, Turn>();
  readonly #prompts = new Map<string, Prompting>();
  /** The last entry that the editor has of each session, so that a turn first shows what happened elsewhere. */
  readonly #shown = new Map<string, number>();

  constructor(private readonly options: EditorOptions) {
    this.#sessions = options.sessions;
  }

  async create(request: acp.NewSessionRequest, client: acp.AgentContext): Promise<acp.NewSessionResponse> {
    const session = await this.options.create(this.#directoryOf(request));
    await this.options.useServers(session.id, entriesOf(request.mcpServers));
    this.#shown.set(session.id, session.head);
    const configOptions = await this.#configOf(session);
    this.#offerCommands(session.id, client);
    return { sessionId: session.id, modes: modesOf(session), configOptions };
  }

  async list({ cwd, cursor }: acp.ListSessionsRequest): Promise<acp.ListSessionsResponse> {
    const page = await this.#sessions.list({ cwd: cwd ?? undefined, cursor: cursor ?? undefined });
    const sessions = page.sessions.map(({ id, workspace, name, title, updatedAt }) => ({
      sessionId: id,
      cwd: workspace,
      title: name ?? (title || null),
      updatedAt,
    }));
    return { sessions, nextCursor: page.next };
  }

  async load(request: acp.LoadSessionRequest, client: acp.AgentContext): Promise<acp.LoadSessionResponse> {
    const session = await this.options.open(request.sessionId, this.#directoryOf(request));
    await this.options.useServers(session.id, entriesOf(request.mcpServers));
    const pages = await allPages((before?: number) => this.#sessions.messages(session.id, { limit: PAGE, before }));
    const messages = pages.toReversed().flatMap((page) => page.messages);
    const updates = messages.flatMap((message) => (message.queued ? [] : updatesOf(message, session.workspace)));
    if (session.todos.length > 0) updates.push(planOf(session.todos));
    for (const update of updates) await client.notify("session/update", { sessionId: session.id, update });
    this.#shown.set(session.id, pages[0]?.head ?? session.head);
    const configOptions = await this.#configOf(session);
    this.#offerCommands(session.id, client);
    // An unfinished run goes on, and asks again what it was asking, once the editor has the answer to this request.
    if ((session.status === "running" || session.pending.length > 0) && !this.#prompts.has(session.id)) {
      setImmediate(() => this.#turn(session, client, undefined).catch((error) => this.options.warn(messageOf(error))));
    }
    return { modes: modesOf(session), configOptions };
  }

  async configure(request: acp.SetSessionConfigOptionRequest): Promise<acp.SetSessionConfigOptionResponse> {
    const { sessionId, configId, value } = request;
    if (configId !== "model" && configId !== "approve") {
      throw new PerdureError("invalid", "The options of a session are model and approve.");
    }
    const changes = configId === "model" ? { model: String(value) } : { approve: validate(Approve, value, "approve") };
    return { configOptions: await this.#configOf(await this.#sessions.update(sessionId, changes)) };
  }

  async setMode({ sessionId, modeId }: acp.SetSessionModeRequest): Promise<acp.SetSessionModeResponse> {
    await this.#sessions.update(sessionId, { approve: validate(Approve, modeId, "modeId") });
    return {};
  }

  async prompt({ sessionId, prompt }: acp.PromptRequest, client: acp.AgentContext): Promise<acp.PromptResponse> {
    const prompting = { cancelled: false, sent: false };
    this.#prompts.set(sessionId, prompting);
    try {
      const session = await this.#sessions.get(sessionId);
      const { seq } = await this.#sessions.send(session.id, await this.#expanded(session.id, messageOfPrompt(prompt)));
      prompting.sent = true;
      if (prompting.cancelled) await this.#sessions.cancel(session.id);
      const stopReason = await this.#turn(session, client, seq);
      return { stopReason: prompting.cancelled ? "cancelled" : stopReason };
    } finally {
      if (this.#prompts.get(sessionId) === prompting) this.#prompts.delete(sessionId);
    }
  }

  /** A cancel can arrive before its prompt is stored. The prompt then cancels its own run. */
  async cancel(sessionId: string): Promise<void> {
    const prompting = this.#prompts.get(sessionId);
    if (prompting) prompting.cancelled = true;
    if (prompting?.sent !== false) await this.#sessions.cancel(sessionId);
  }

  /** The runs stay stored, and go on wherever their sessions are next opened. */
  leave(): void {
    for (const turn of this.#turns.values()) turn.leave();
  }

  /** Tells the editor of the session's commands, once it has the answer that names the session. */
  #offerCommands(sessionId: string, client: acp.AgentContext): void {
    const offer = async (): Promise<void> => {
      const { commands } = await this.#sessions.commands(sessionId);
      if (commands.length === 0) return;
      const availableCommands = commands.map(({ name, description, hint }) => ({ name, description, input: { hint } }));
      await client.notify("session/update", {
        sessionId,
        update: { sessionUpdate: "available_commands_update", availableCommands },
      });
    };
    setImmediate(() => offer().catch((error) => this.options.warn(messageOf(error))));
  }

  /** Only a command is expanded, since an editor attaches the files that are mentioned by itself. */
  async #expanded(session: string, message: NewMessage): Promise<NewMessage> {
    if (!commandIn(message.text)) return message;
    const { command, text, attachments } = await this.#sessions.expand(session, { text: message.text });
    return command === null
      ? message
      : { ...message, text, attachments: [...(message.attachments ?? []), ...attachments] };
  }

  async #turn(session: Session, client: acp.AgentContext, input: number | undefined): Promise<acp.StopReason> {
    const { id } = session;
    const earlier = this.#turns.get(id);
    earlier?.leave();
    const head = earlier?.shown ?? this.#shown.get(id) ?? session.head;
    const turn = new Turn(this.#sessions, client, { ...session, head });
    this.#turns.set(id, turn);
    try {
      const stopReason = await turn.run(input);
      await this.#showMode(session, client);
      return stopReason;
    } finally {
      this.#shown.set(id, turn.shown);
      if (this.#turns.get(id) === turn) this.#turns.delete(id);
    }
  }

  /** An editor that shows the mode as an option, and not as a mode, learns of an accepted plan here. */
  async #showMode({ id, approve }: Session, client: acp.AgentContext): Promise<void> {
    const now = await this.#sessions.get(id);
    if (now.approve === approve) return;
    const update = { sessionUpdate: "config_option_update", configOptions: await this.#configOf(now) } as const;
    await client.notify("session/update", { sessionId: id, update });
  }

  #directoryOf({ cwd }: acp.NewSessionRequest): string {
    if (!isAbsolute(cwd)) throw new PerdureError("invalid", "cwd must be an absolute path.");
    return cwd;
  }

  async #configOf({ model, approve }: Session): Promise<acp.SessionConfigOption[]> {
    const { models: listed } = await this.#sessions.models();
    const models = [...new Set([model, ...listed])].map((id) => ({ value: id, name: id }));
    const modes = AVAILABLE_MODES.map(({ id, ...words }) => ({ value: id, ...words }));
    return [
      { type: "select", id: "approve", name: "Approvals", category: "mode", currentValue: approve, options: modes },
      { type: "select", id: "model", name: "Model", category: "model", currentValue: model, options: models },
    ];
  }
}
