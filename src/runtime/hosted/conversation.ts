import { z } from "zod";
import { hasCode, messageOf, PerdureError } from "../../base/errors.js";
import { headAndTail } from "../../base/text.js";
import { settlesWithin } from "../../base/wait.js";
import type { ModelOutcome, ModelRequest } from "../../model/model.js";
import type { Delta, Finish, JsonObject, ReplyPart, Usage } from "../../session/format/content.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { State } from "../../session/format/state.js";
import { notice } from "../../session/policy/decision.js";
import type { RunContext, ToolResult } from "../../tools/tool.js";
import type { Workspace } from "../../workspace/workspace.js";
import type { Uses } from "../services.js";
import { describeCall, identityOf, outputOf } from "./calls.js";
import { environmentOf, type Named, networkAdvice } from "./launch.js";
import { AgentProcess } from "./process.js";
import { type Known, promptOf, unknownItems } from "./prompt.js";
import { StateFiles } from "./state-files.js";
import { APPROVAL, type CallRunner } from "./tools.js";
import { type AgentCall, answer, isFinished, type Turn } from "./turn.js";

const LONGEST_START_MS = 120_000;
/** How long a running call may keep the agent's next question from being asked. */
const OVERLAP_MS = 1000;
const RESTARTED =
  "The call was allowed, but did not run, because the agent was restarted while it waited. " +
  "Make exactly the same call again, and it runs with no further approval.";
const UNKNOWN = "The agent did not report how this call ended, so it may be half done.";
const FINISHES: Readonly<Record<string, Finish>> = { end_turn: "stop", refusal: "filtered", max_tokens: "length" };

const count = z.number().nonnegative().catch(0);
const Tokens = z.object({ inputTokens: count, outputTokens: count, cachedReadTokens: count, cachedWriteTokens: count });

/** An awake session's side of its talk with the agent. It cuts each turn into replies of one call each. */
export class Conversation implements CallRunner {
  /** Events for the next commit. */
  readonly events: SessionEvent[] = [];
  readonly #files: StateFiles;
  #process: AgentProcess | undefined;
  /** The position from which the log was folded when the process started. A rewind or a clear moves it. */
  #base = 0;
  #known: Known = { told: 0, wrote: 0 };
  #turn: Turn | undefined;
  /** The call of the last reply. */
  #call: AgentCall | undefined;
  /** A call that was allowed after the agent that asked had gone. */
  #granted: string | undefined;
  /** Reasons for denials, for which the protocol has no field. */
  #reasons: string[] = [];
  #billed = 0;

  constructor(
    private readonly services: Uses<"settings" | "blobs" | "mask">,
    readonly agent: Named,
    private readonly workspace: Workspace,
  ) {
    this.#files = new StateFiles(services, agent.hosted, workspace.privateHome);
  }

  get isMidTurn(): boolean {
    return this.#turn !== undefined;
  }

  /** What the agent says up to its next call, or to the end of its turn. It never throws. */
  async reply(state: State, request: Pick<ModelRequest, "signal" | "onDelta">): Promise<ModelOutcome> {
    const said: Delta[] = [];
    try {
      return await this.#reply(state, request, said);
    } catch (error) {
      await this.stop();
      const text = said.flatMap(({ kind, text }) => (kind === "text" ? text : [])).join("");
      if (request.signal.aborted) return { kind: "aborted", text: this.#bounded(text) };
      return { kind: "failure", failure: { kind: "rejected", message: messageOf(error) } };
    }
  }

  async run(name: string, args: JsonObject, { signal }: RunContext): Promise<ToolResult> {
    const [turn, call] = [this.#turn, this.#call];
    this.#call = undefined;
    if (!turn || !call || (turn.ending && call.request)) {
      if (APPROVAL in args) return { output: UNKNOWN, isError: true };
      await this.stop();
      this.#granted = identityOf(name, args);
      return { output: RESTARTED, isError: true };
    }
    // A request that came after the call was logged as unasked has been queued, and gets its own approval.
    if (!turn.queue.includes(call)) answer(call, true);
    const { stallMs, shellTimeoutMs } = this.services.settings;
    const began = performance.now();
    turn.heardAt = began;
    try {
      while (!isFinished(call) && !turn.ending) {
        const left = turn.isAsking ? began + OVERLAP_MS - performance.now() : Infinity;
        if (left <= 0) {
          turn.putOff(call);
          return { output: "The agent went on before this call had a result. It is logged again when it has one." };
        }
        await this.#listen(turn, signal, left, stallMs + shellTimeoutMs);
      }
    } catch (error) {
      await this.#process?.stop(messageOf(error));
      turn.end({ error });
      throw error;
    }
    if (!isFinished(call)) return { output: UNKNOWN, isError: true };
    return { output: call.printed ?? outputOf(call.report), isError: call.report.status === "failed" };
  }

  /** The agent's files, as an event. Only between turns, when they are whole. */
  async save(): Promise<SessionEvent> {
    const { name } = this.agent;
    const state = { agent: name, session: this.#process?.sessionId ?? "", told: this.#known.told };
    try {
      return { type: "agent_saved", saved: { ...state, files: await this.#files.save() } };
    } catch (error) {
      const then = "After a sleep, it gets this turn as a transcript.";
      return notice("people", `The session of ${name} was not saved: ${messageOf(error)} ${then}`);
    }
  }

  /** The next turn starts from what the log has saved. */
  async stop(): Promise<void> {
    const running = this.#process;
    this.#process = this.#turn = this.#call = this.#granted = undefined;
    this.#reasons = [];
    await running?.stop();
  }

  /** An approval holds for its own run only. */
  forgetApproval(): void {
    this.#granted = undefined;
  }

  async #reply(
    state: State,
    { signal, onDelta }: Pick<ModelRequest, "signal" | "onDelta">,
    said: Delta[],
  ): Promise<ModelOutcome> {
    this.#refuseUnrun(state);
    let turn = this.#turn ?? (await this.#prompt(state, signal));
    // The time that a person or a checkpoint took is no silence of the agent's.
    turn.heardAt = performance.now();
    let tokens: unknown;
    for (;;) {
      const soonest = turn.takeRunning();
      for (let item = turn.queue.shift(); item; item = turn.queue.shift()) {
        if ("report" in item) return this.#outcome(turn, said, [this.#partOf(item)], "calls");
        said.push(item);
        onDelta?.(item);
      }
      if (!turn.ending) {
        await this.#listen(turn, signal, soonest, this.services.settings.stallMs);
        continue;
      }
      if ("error" in turn.ending) throw turn.ending.error;
      tokens = turn.ending.usage ?? tokens;
      this.#turn = undefined;
      const hasMore = unknownItems(state.context, this.#known).some(({ kind }) => kind === "input");
      if (!hasMore && this.#reasons.length === 0)
        return this.#outcome(turn, said, [], FINISHES[turn.ending.stopReason] ?? "other", tokens);
      if (said.length > 0) said.push({ kind: "text", text: "\n\n" });
      turn = await this.#prompt(state, signal);
    }
  }

  /** A call that is back here without having run was denied. */
  #refuseUnrun({ context }: State): void {
    if (this.#call && !this.#turn?.queue.includes(this.#call)) {
      answer(this.#call, false);
      const result = context.items.findLast((item) => item.kind === "reply")?.results[0];
      const spoke = unknownItems(context, this.#known).some(({ kind }) => kind === "input");
      if (!spoke && result?.output.includes("Their reason: ")) this.#reasons.push(result.output);
    }
    this.#call = undefined;
  }

  async #prompt(state: State, signal: AbortSignal): Promise<Turn> {
    const { context, header } = state;
    const isCurrent = this.#process && !this.#process.fault && this.#base === header.base;
    const running = (isCurrent && this.#process) || (await this.#start(state, signal));
    const images = running.capabilities.promptCapabilities?.image ? this.services.blobs : undefined;
    const reasons = this.#reasons.splice(0).map((text) => ({ type: "text", text }) as const);
    const prompt = [...reasons, ...(await promptOf(state, this.#known, images))];
    signal.throwIfAborted();
    this.#known = { told: context.items.at(-1)?.seq ?? 0, wrote: Infinity };
    this.#turn = running.prompt(prompt);
    return this.#turn;
  }

  async #start({ context, header }: State, signal: AbortSignal): Promise<AgentProcess> {
    const { settings, mask } = this.services;
    const { name, hosted } = this.agent;
    await this.#process?.stop();
    const saved = context.agentState?.agent === name ? context.agentState : undefined;
    const lost = await this.#files.restore(saved?.files ?? []).catch(async (error: unknown) => {
      if (!hasCode(error, "not_found", "damaged")) throw error;
      await this.#files.restore([]);
      return `its saved files are lost (${messageOf(error)})`;
    });
    const env = environmentOf(hosted, settings, this.#files.home);
    const running = new AgentProcess(
      this.agent,
      await this.workspace.spawn(hosted.command, hosted.args, env),
      settings,
      mask,
    );
    this.#process = running;
    const opening = running.open(this.workspace.visibleRoot, lost ? undefined : saved?.session);
    const limit = Math.min(settings.stallMs, LONGEST_START_MS);
    if (!(await settlesWithin(opening, limit, signal))) {
      const advice = `Check that \`${[hosted.command, ...hosted.args].join(" ")}\` speaks ACP, and that it can reach its provider.`;
      throw new PerdureError(
        "invalid",
        `The agent ${name} did not answer within ${limit / 1000} s of its start. ${advice}`,
      );
    }
    const why = (await opening) ?? lost;
    if (why) {
      const text = `The agent ${name} starts anew from a transcript of the conversation, since ${why}.`;
      this.events.push(notice("people", text));
    }
    // The reply that ended the saved turn is stored just after it.
    this.#known = saved && !why ? { told: saved.told, wrote: saved.seq + 1 } : { told: 0, wrote: 0 };
    this.#base = header.base;
    this.#billed = running.cost;
    return running;
  }

  /** Waits for the agent's next word, for `ms` at most. Throws when the step is stopped or the agent has hung. */
  async #listen(turn: Turn, signal: AbortSignal, ms: number, silenceMs: number): Promise<void> {
    signal.throwIfAborted();
    const left = turn.heardAt + silenceMs - performance.now();
    if (left <= 0) {
      const advice = `Send a message to start it again, or raise PERDURE_STALL.${networkAdvice(this.services.settings)}`;
      throw new PerdureError(
        "invalid",
        `The agent ${this.agent.name} was silent for ${silenceMs / 1000} s, and was stopped. ${advice}`,
      );
    }
    signal.addEventListener("abort", turn.wakeup.notify);
    await turn.wakeup.wait(Math.min(ms, left), { keepAlive: true });
    signal.removeEventListener("abort", turn.wakeup.notify);
  }

  #partOf(call: AgentCall): ReplyPart {
    const { name, args } = describeCall(call.report, this.workspace.visibleRoot);
    const isGranted = call.request !== undefined && this.#granted === identityOf(name, args);
    if (isGranted) this.#granted = undefined;
    if (isGranted || !call.request) args[APPROVAL] = isGranted || call.allowed ? "given earlier" : "not asked";
    this.#call = call;
    return { type: "call", nativeId: call.report.toolCallId, name, args };
  }

  #bounded(text: string): string {
    return headAndTail(this.services.mask(text), this.services.settings.limits.messageBytes);
  }

  #outcome(turn: Turn, said: readonly Delta[], calls: ReplyPart[], finish: Finish, tokens?: unknown): ModelOutcome {
    if (turn.todos) this.events.push({ type: "todos_set", todos: turn.todos });
    turn.todos = undefined;
    const parts = (["reasoning", "text"] as const).flatMap((type) => {
      const text = said.flatMap(({ kind, text }) => (kind === type ? text : [])).join("");
      return text === "" ? [] : [{ type, text: this.#bounded(text) }];
    });
    return { kind: "reply", parts: [...parts, ...calls], finish, usage: this.#usage(tokens) };
  }

  #usage(tokens: unknown): Usage {
    const {
      inputTokens,
      outputTokens: output,
      cachedReadTokens: cacheRead,
      cachedWriteTokens: cacheWrite,
    } = Tokens.parse({ ...Object(tokens) });
    const cost = Math.max(0, (this.#process?.cost ?? 0) - this.#billed);
    this.#billed += cost;
    return { input: inputTokens + cacheRead + cacheWrite, output, cacheRead, cacheWrite, cost };
  }
}
