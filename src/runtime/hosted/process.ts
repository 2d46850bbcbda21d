import { PassThrough, Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { setImmediate } from "node:timers/promises";
import {
  type AgentCapabilities,
  type ClientConnection,
  type ContentBlock,
  client,
  type NewSessionResponse,
  ndJsonStream,
  PROTOCOL_VERSION,
} from "@agentclientprotocol/sdk";
import { PerdureError } from "../../base/errors.js";
import { tail } from "../../base/text.js";
import { type Deferred, deferred, settlesWithin } from "../../base/wait.js";
import type { Settings } from "../../config/settings.js";
import type { Process } from "../../workspace/workspace.js";
import { credentialOf, errorMessage, exitMessage, isSignInError, type Named } from "./launch.js";
import { NO_ANSWER, Turn } from "./turn.js";

const DRAIN_MS = 1000;
const CANCEL_MS = 1000;
const KEPT_OF_ERRORS = 20_000;

type Opened = Pick<NewSessionResponse, "modes">;

/** A running agent with one session, and the protocol between us. */
export class AgentProcess {
  capabilities: AgentCapabilities = {};
  sessionId = "";
  /** Why it is gone. Undefined while it runs. */
  fault: PerdureError | undefined;
  /** The dollars that it says it has spent. */
  cost = 0;
  readonly #connection: ClientConnection;
  readonly #gone: Deferred<PerdureError> = deferred();
  #turn: Turn | undefined;
  #prompting: Promise<void> = Promise.resolve();
  #hasAnswered = false;
  #bytes = 0;
  #errors = "";

  constructor(
    private readonly agent: Named,
    private readonly child: Process,
    private readonly settings: Settings,
    mask: (text: string) => string,
  ) {
    const { stdin, stdout, stderr, exited } = child;
    const input = new PassThrough();
    // A broken pipe means that the agent is ending, which `exited` reports.
    for (const stream of [stdin, stdout, stderr, input]) stream.on("error", () => undefined);
    stdout.on("data", (chunk: Buffer) => this.#fits(chunk) && input.write(chunk));
    stderr.on("data", (chunk: Buffer) => {
      if (this.#fits(chunk)) this.#errors = tail(this.#errors + chunk.toString(), KEPT_OF_ERRORS);
    });
    this.#connection = client({ name: "perdure" })
      .onNotification("session/update", ({ params: { update } }) => {
        if (update.sessionUpdate === "usage_update" && update.cost?.currency === "USD") this.cost = update.cost.amount;
        // Outside a turn there is only the replay of a loaded session, which the log has.
        this.#turn?.update(update);
      })
      .onRequest("session/request_permission", ({ params }) => this.#turn?.ask(params) ?? NO_ANSWER)
      .connect(ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(input)));
    const drained = Promise.allSettled([finished(stdout), finished(stderr)]);
    const ended = async (code: number | null): Promise<void> => {
      // Its last output can arrive after its exit, and a child that it left can hold the pipes open for ever.
      await settlesWithin(drained, DRAIN_MS);
      await setImmediate();
      this.#fail(exitMessage(agent, code, tail(mask(this.#errors), 600), this.#hasAnswered));
    };
    exited.then(ended, () => ended(null));
  }

  /** Opens the session `earlier`, or else a new one. Returns why the earlier one could not be had, if so. */
  async open(cwd: string, earlier: string | undefined): Promise<string | undefined> {
    const { agent } = this.#connection;
    const { name, hosted } = this.agent;
    const hello = await this.#answer(agent.request("initialize", { protocolVersion: PROTOCOL_VERSION }));
    this.#hasAnswered = true;
    if (hello.protocolVersion !== PROTOCOL_VERSION) {
      const versions = `version ${hello.protocolVersion} of ACP, and Perdure speaks ${PROTOCOL_VERSION}`;
      throw new PerdureError("invalid", `The agent ${name} speaks ${versions}. Update the older of them.`);
    }
    this.capabilities = hello.agentCapabilities ?? {};
    const methodId = hello.authMethods?.find(({ id }) => id === hosted.authMethod)?.id;
    if (methodId && Object.keys(credentialOf(hosted, this.settings)).length > 0)
      await this.#answer(agent.request("authenticate", { methodId }));
    const loaded = earlier === undefined ? undefined : await this.#load(cwd, earlier);
    const opened =
      typeof loaded === "object"
        ? { ...loaded, sessionId: earlier ?? "" }
        : await this.#answer(agent.request("session/new", { cwd, mcpServers: [] }));
    this.sessionId = opened.sessionId;
    await this.#chooseMode(opened);
    return typeof loaded === "string" ? loaded : undefined;
  }

  prompt(prompt: ContentBlock[]): Turn {
    const turn = new Turn();
    this.#turn = turn;
    this.#bytes = 0;
    this.#prompting = this.#answer(
      this.#connection.agent.request("session/prompt", { sessionId: this.sessionId, prompt }),
    )
      .catch((error: unknown) => ({ error }))
      .then(async (ending) => {
        // The SDK hands over the last updates a moment after the response that follows them.
        await setImmediate();
        this.#turn = undefined;
        turn.end(ending);
      });
    return turn;
  }

  /** A turn is cancelled first, so that the agent can end the commands that it started. */
  async stop(why = `The agent ${this.agent.name} was stopped.`): Promise<void> {
    if (this.#turn && !this.fault) {
      this.#connection.agent.notify("session/cancel", { sessionId: this.sessionId }).catch(() => undefined);
      if (!this.#turn.isAsking) await settlesWithin(this.#prompting, CANCEL_MS);
    }
    this.#fail(why);
    await this.child.kill();
  }

  async #load(cwd: string, sessionId: string): Promise<Opened | string> {
    const { loadSession, sessionCapabilities } = this.capabilities;
    // A resume spares the replay of the whole conversation.
    const method = sessionCapabilities?.resume ? "session/resume" : loadSession && "session/load";
    if (!method) return "it can't load sessions";
    const loading = this.#connection.agent.request<Opened | null>(method, { sessionId, cwd, mcpServers: [] });
    return this.#answer(
      loading.then(
        (opened) => opened ?? {},
        (error: Error) =>
          isSignInError(error) ? Promise.reject(error) : `it could not load its session (${error.message})`,
      ),
    );
  }

  /** An agent may begin in a mode that asks nothing, which would go round our approvals. */
  async #chooseMode({ modes }: Opened): Promise<void> {
    const { name, hosted } = this.agent;
    const offered = modes?.availableModes.map(({ id }) => id) ?? [];
    const modeId = hosted.mode ?? offered.find((id) => id === "default" || id === "ask");
    if (!modes || modeId === undefined || modeId === modes.currentModeId) return;
    if (!offered.includes(modeId)) {
      const advice = `Set hostedAgents.${name}.mode to the one that asks before changes: ${offered.join(", ")}.`;
      throw new PerdureError("invalid", `The agent ${name} has no mode "${modeId}". ${advice}`);
    }
    await this.#answer(this.#connection.agent.request("session/set_mode", { sessionId: this.sessionId, modeId }));
  }

  /** Throws a message for people. */
  async #answer<T>(request: Promise<T>): Promise<T> {
    try {
      return await request;
    } catch (error) {
      // The pipe of an agent that ends breaks before its exit code is known.
      if (this.#connection.signal.aborted) await settlesWithin(this.#gone.promise, 2 * DRAIN_MS);
      throw this.fault ?? new PerdureError("invalid", errorMessage(this.agent, error, this.settings));
    }
  }

  #fits(chunk: Buffer): boolean {
    const limit = this.settings.limits.outputBytes;
    this.#bytes += chunk.length;
    if (this.#bytes > limit && !this.fault) {
      const advice = "Ask for less at once, or raise limits.outputBytes.";
      this.#fail(`The agent ${this.agent.name} wrote more than ${limit} bytes in one turn, and was stopped. ${advice}`);
      this.child.kill().catch(() => undefined);
    }
    return !this.fault;
  }

  #fail(message: string): void {
    this.fault ??= new PerdureError("invalid", message);
    this.#gone.resolve(this.fault);
    this.#connection.close(this.fault);
  }
}
