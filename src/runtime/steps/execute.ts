import { messageOf, PerdureError } from "../../base/errors.js";
import { settlesWithin } from "../../base/wait.js";
import type { CallResult, OpenCall } from "../../session/format/state.js";
import { pendingId } from "../../session/policy/decide-calls.js";
import { changesFiles } from "../../session/policy/permissions.js";
import { foldersReached } from "../../tools/briefing/folders.js";
import { watchNamedFiles } from "../../tools/files/versions.js";
import type { Deferral, Tool, ToolResult } from "../../tools/tool.js";
import { agentOf } from "../agents/agent.js";
import { DurableCall, type DurableNeeds } from "../durable/durable-call.js";
import type { ToolCall } from "../effects.js";
import { withProgress } from "../log/call-progress.js";
import { storeFile, storeOutput } from "../log/contents.js";
import { checkpointAfterStep, checkpointOutsideChanges } from "../resources/checkpoints.js";
import type { Uses } from "../services.js";
import { checkApproval } from "./approval.js";
import { ask } from "./converse.js";
import { parseCall, plannedCall } from "./plan.js";
import type { Commit, SessionView } from "./step.js";
import { contextOf, type ToolNeeds } from "./tool-context.js";

type Needs = ToolNeeds & Uses<"live"> & DurableNeeds;

/** How long a tool may take to stop once it is told to. */
const STOP_GRACE_MS = 3000;
const STOPPED = "[The call was stopped before it finished. It may be half done.]";

/** Never throws, and returns soon after the signal even if the tool does not. */
async function runTool({ effects }: Needs, call: ToolCall): Promise<ToolResult | Deferral> {
  const { signal } = call.context;
  const stopped = { output: "", isError: true };
  if (signal.aborted) return stopped;
  const running = effects
    .tool(call)
    .catch((error: unknown) => (signal.aborted ? stopped : { output: messageOf(error), isError: true }));
  const ended = (await settlesWithin(running, Infinity, signal)) || (await settlesWithin(running, STOP_GRACE_MS));
  return ended ? running : stopped;
}

async function resultOf(services: Needs, result: ToolResult, stopped: boolean, room: number): Promise<CallResult> {
  const output = stopped ? [result.output.trimEnd(), STOPPED].filter(Boolean).join("\n") : result.output;
  const media = result.media?.length
    ? await Promise.all(result.media.map((file) => storeFile(services, file)))
    : undefined;
  const status = stopped ? "interrupted" : result.isError ? "error" : "ok";
  return { status, ...(await storeOutput(services, output, room)), media };
}

/** Whether the call only reads, and may run again. */
function isHarmless({ tool, args }: { tool: Tool; args: unknown }): boolean {
  return tool.effect(args) === "none" && tool.afterCrash(args) === "rerun";
}

function failed(call: string, output: string): Commit {
  return { events: [{ type: "call_finished", call, status: "error", output }] };
}

/** The folders whose conventions the model does not have yet. The next `prepare` gives them to it. */
async function newFolders(session: SessionView, args: unknown, startedIn = "/"): Promise<string[] | undefined> {
  const { opened } = session.resources;
  const reached = opened ? await foldersReached(opened, args, startedIn) : [];
  const fresh = reached.filter((folder) => !session.state.context.folders?.includes(folder));
  return fresh.length > 0 ? fresh : undefined;
}

/** `settled` is the call as it stood when a person had just answered about it. */
async function outcomeOf(
  services: Needs,
  session: SessionView,
  durable: DurableCall,
  settled: OpenCall | undefined,
): Promise<Commit> {
  const { id, halted } = durable;
  const parsed = await parseCall(session, id);
  if ("error" in parsed) return failed(id, parsed.error);
  const { tool, args } = parsed;
  let create: Commit["create"];
  const given = contextOf(services, session, id, (events) => {
    create = events;
  });
  const { basis, progress, phase, said = "" } = settled ?? {};
  const answered = progress === undefined ? undefined : { progress, text: phase === "allowed" ? said : undefined };
  const context = { answered, steps: durable.steps(tool.afterCrash(args) === "rerun"), ...given };
  const { signal, room } = context;
  const outdated = basis && (await checkApproval({ tool, args, context }, basis));
  if (outdated) return failed(id, outdated);
  const effect = tool.effect(args);
  const ownChanges = changesFiles(effect) ? await watchNamedFiles(context, args) : undefined;
  const startedIn = session.resources.opened?.directory;
  // An agent's `afterTool` may take things out of a result, which must not be seen before it does.
  const isScreened = agentOf(services, session.header)?.hooks.afterTool !== undefined;
  const result = await withProgress(services, session.id, id, (onOutput) =>
    runTool(services, { tool, args, context: isScreened ? context : { onOutput, ...context }, halted }),
  );
  if ("suspended" in result) return durable.suspension();
  if ("ask" in result) {
    // One call can ask many questions, each with an id of its own.
    const own = pendingId(session.id, `${id}/${session.header.head}`);
    const pending = { id: own, kind: "question", tool: tool.name, args: { ...result.ask }, call: id } as const;
    return ask(services, session, pending, { progress: result.progress });
  }
  if ("child" in result)
    return { create, events: [{ type: "call_deferred", call: id, ...result }], wake: [result.child] };
  const stopped = signal.aborted && result.isError === true;
  // The next process runs it again, as it would after a crash.
  if (stopped && signal.reason === "leaving" && tool.afterCrash(args) === "rerun") return { events: [] };
  const seen = result.seen ?? (await ownChanges?.());
  const after = changesFiles(effect) ? await checkpointAfterStep(session) : { events: [] };
  const finished = await resultOf(services, result, stopped, room);
  const traces = {
    checkpoint: after.checkpoint,
    seen: seen?.length ? seen : undefined,
    folders: tool.uses?.includes("workspace") ? await newFolders(session, args, startedIn) : undefined,
  };
  const others = [...(result.events ?? []), ...after.events];
  return {
    events: [{ type: "call_finished", call: id, ...finished, ...traces }, ...others],
    syncsLate: others.length === 0 && isHarmless(parsed),
  };
}

function runCall(services: Needs, session: SessionView, id: string, settled: OpenCall | undefined): Promise<Commit> {
  const durable = new DurableCall(services, session, id);
  return durable.commits(outcomeOf(services, session, durable, settled));
}

/** Runs calls side by side. Each is stored as started before it has any effect. */
export async function execute(services: Needs, session: SessionView, ids: readonly string[]): Promise<Commit> {
  const { header } = session;
  const calls = await Promise.all(ids.map((id) => plannedCall(session, id)));
  // A call that is rerun after a crash has been checked, and may itself have changed what its approval showed.
  const settled = (id: string): OpenCall | undefined =>
    header.run?.calls.find((call) => call.id === id && (call.phase === "allowed" || call.phase === "denied"));
  return {
    events: ids.map((call) => ({ type: "call_started", call })),
    syncsLate: calls.every((call) => "tool" in call && isHarmless(call)),
    next: (stored, live) =>
      ids
        .filter((id) => stored.some((entry) => entry.type === "call_started" && entry.call === id))
        .map((id) => runCall(services, live, id, settled(id))),
  };
}

/** Nothing is changed unless the state before it is saved. */
export async function checkpointBefore(
  services: Uses<"store">,
  session: SessionView,
  calls: readonly string[],
): Promise<Commit> {
  try {
    return { events: await checkpointOutsideChanges(services, session, "run") };
  } catch (error) {
    if (!(error instanceof PerdureError)) throw error;
    const output = `The call did not run. ${error.message}`;
    return { events: calls.map((call) => ({ type: "call_finished", call, status: "error", output })) };
  }
}
