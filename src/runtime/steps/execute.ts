import { messageOf, PerdureError } from "../../base/errors.js";
import { Wakeup } from "../../base/wakeup.js";
import { roomOf } from "../../session/context/tokens.js";
import { fold } from "../../session/fold/fold.js";
import { project } from "../../session/fold/projection.js";
import { findCall, parseCallId } from "../../session/format/calls.js";
import type { Entry, SessionEvent } from "../../session/format/events.js";
import type { CallResult, State } from "../../session/format/state.js";
import { decide } from "../../session/policy/decide.js";
import type { Deferral, Tool, ToolContext, ToolResult } from "../../tools/tool.js";
import type { HeldSession } from "../engine/leased-session.js";
import { factsOf, parseCall } from "../engine/runtime-state.js";
import { entryAt, storeFile, storeOutput, wholeText } from "../log/contents.js";
import type { Also } from "../log/family.js";
import { checkpointAfterStep, checkpointOutsideChanges } from "../resources/checkpoints.js";
import type { Kit } from "../resources/run-setup.js";
import { subagentsOf } from "./subagents.js";

interface Call {
  id: string;
  tool: Tool;
  args: unknown;
}

/** How long a tool may take to stop once it is told to. */
const STOP_GRACE_MS = 3000;
const STOPPED = "[The call was stopped before it finished. It may be half done.]";

function contextOf(held: HeldSession, kit: Kit, call: string, signal: AbortSignal): ToolContext {
  const { engine, id } = held;
  const { reply, position } = parseCallId(call);
  return {
    header: held.header,
    settings: engine.settings,
    signal,
    idempotencyKey: `${id}:${reply}:${position}`,
    now: engine.now(),
    room: roomOf(kit.model),
    workspace: held.resources.workspace,
    blobs: engine.blobs,
    records: engine.store.records,
    history: {
      async search(text, limit) {
        const hits = await engine.store.search({ text, within: { session: id }, limit: limit + 1 });
        // The call that asks is in the log too.
        return hits.filter(({ seq }) => seq < reply).slice(0, limit);
      },
      async read(seq) {
        const entry = await entryAt(engine, id, seq);
        return entry && wholeText(engine, entry);
      },
    },
    subagents: subagentsOf(held, call),
  };
}

/** Never throws, and returns soon after the signal even if the tool does not. */
function runTool({ tool, args }: Call, context: ToolContext): Promise<ToolResult | Deferral> {
  const { signal } = context;
  if (signal.aborted) return Promise.resolve({ output: "", isError: true });
  return new Promise((resolve) => {
    const done = new Wakeup();
    const giveUp = (): void => {
      done.wait(STOP_GRACE_MS, { keepAlive: true }).then(() => resolve({ output: "", isError: true }));
    };
    signal.addEventListener("abort", giveUp, { once: true });
    (async () => tool.run(args, context))()
      .catch((error: unknown) => ({ output: signal.aborted ? "" : messageOf(error), isError: true }))
      .then((result) => {
        signal.removeEventListener("abort", giveUp);
        resolve(result);
        done.notify();
      });
  });
}

async function resultOf({ engine }: HeldSession, kit: Kit, result: ToolResult, stopped: boolean): Promise<CallResult> {
  const output = stopped ? [result.output.trimEnd(), STOPPED].filter(Boolean).join("\n") : result.output;
  const media = result.media?.length
    ? await Promise.all(result.media.map((file) => storeFile(engine, file)))
    : undefined;
  const status = stopped ? "interrupted" : result.isError ? "error" : "ok";
  return { status, ...(await storeOutput(engine, output, roomOf(kit.model))), media };
}

async function runCall(held: HeldSession, kit: Kit, call: Call, signal: AbortSignal): Promise<void> {
  const { id, tool, args } = call;
  const result = await runTool(call, contextOf(held, kit, id, signal));
  if ("child" in result) {
    await held.append([{ type: "call_deferred", call: id, ...result }]);
    held.engine.scheduler.wake(result.child);
    return;
  }
  const stopped = signal.aborted && result.isError === true;
  // The next process runs it again, as it would after a crash.
  if (stopped && signal.reason === "leaving" && tool.afterCrash(args) === "rerun") return;
  const after = tool.effect(args) === "workspace" ? await checkpointAfterStep(held) : { events: [] };
  const finished = await resultOf(held, kit, result, stopped);
  await held.append([
    { type: "call_finished", call: id, ...finished, checkpoint: after.checkpoint },
    ...(result.events ?? []),
    ...after.events,
  ]);
}

async function callOf(state: State, kit: Kit, id: string): Promise<Call> {
  const part = findCall(state.context, id);
  const parsed = part && (await parseCall(kit, part));
  if (!parsed || "error" in parsed) throw new Error(`Call ${id} was planned, but can't be run.`);
  return { id, ...parsed };
}

function needsCheckpoint(held: HeldSession, calls: readonly Call[]): boolean {
  return !held.checkpointed && calls.some(({ tool, args }) => tool.effect(args) === "workspace");
}

/** Nothing is changed unless the state before it is saved. A string says why it can't be. */
async function checkpointBefore(held: HeldSession, calls: readonly Call[]): Promise<SessionEvent[] | string> {
  if (!needsCheckpoint(held, calls)) return [];
  try {
    return await checkpointOutsideChanges(held, "run");
  } catch (error) {
    if (!(error instanceof PerdureError)) throw error;
    return `The call did not run. ${error.message}`;
  }
}

function startsOf(calls: readonly Call[]): SessionEvent[] {
  return calls.map(({ id }) => ({ type: "call_started", call: id }));
}

async function runStarted(
  held: HeldSession,
  kit: Kit,
  calls: readonly Call[],
  stored: readonly Entry[],
  signal: AbortSignal,
): Promise<void> {
  const started = calls.filter(({ id }) => stored.some((entry) => entry.type === "call_started" && entry.call === id));
  const outcomes = await Promise.allSettled(started.map((call) => runCall(held, kit, call, signal)));
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}

/** Runs calls side by side. Each is stored as started before it has any effect. */
export async function execute(held: HeldSession, kit: Kit, ids: readonly string[], signal: AbortSignal): Promise<void> {
  const calls = await Promise.all(ids.map((id) => callOf(held.state, kit, id)));
  const before = await checkpointBefore(held, calls);
  if (typeof before === "string") {
    await held.append(ids.map((call) => ({ type: "call_finished", call, status: "error", output: before })));
    return;
  }
  const events = signal.aborted ? before : [...before, ...startsOf(calls)];
  if (events.length > 0) await runStarted(held, kit, calls, await held.append(events), signal);
}

/** The calls that `decide` would start right after `events`, if nothing else must come first. */
async function callsAfter(held: HeldSession, kit: Kit, state: State, events: readonly SessionEvent[]): Promise<Call[]> {
  const next = project(state.header, events, held.engine.now()).entries.reduce(fold, state);
  const step = decide(next, await factsOf(held, next));
  const calls = step.kind === "execute" ? await Promise.all(step.calls.map((id) => callOf(next, kit, id))) : [];
  return held.leaving || needsCheckpoint(held, calls) ? [] : calls;
}

/** Stores a reply that makes calls. Where the first of them can start at once, one commit holds both, which saves a sync. */
export async function storeAndExecute(
  held: HeldSession,
  kit: Kit,
  { events, also }: { events: SessionEvent[]; also: Also },
  signal: AbortSignal,
): Promise<void> {
  const { state } = held;
  // What fails here fails again at the next step, once the reply is safe.
  const calls = await callsAfter(held, kit, state, events).catch(() => []);
  const stored =
    calls.length > 0 ? await held.append([...events, ...startsOf(calls)], { also, ifHead: state.header.head }) : [];
  if (stored.length > 0) await runStarted(held, kit, calls, stored, signal);
  else await held.append(events, { also });
}
