import { messageOf, PerdureError } from "../../base/errors.js";
import { aborted, scoped, settlesWithin } from "../../base/wait.js";
import { roomOf } from "../../session/context/tokens.js";
import { parseCallId } from "../../session/format/calls.js";
import type { CallResult } from "../../session/format/state.js";
import type { Deferral, Tool, ToolContext, ToolResult } from "../../tools/tool.js";
import type { ToolCall } from "../effects.js";
import { entryAt, storeFile, storeOutput, wholeText } from "../log/contents.js";
import { checkpointAfterStep, checkpointOutsideChanges } from "../resources/checkpoints.js";
import type { Uses } from "../services.js";
import { parseCall } from "./plan.js";
import { type Commit, type SessionView, setupOf } from "./step.js";
import { subagentsOf } from "./subagents.js";

type Needs = Uses<"settings" | "store" | "blobs" | "tools" | "workspaces" | "effects" | "peers" | "mask" | "now">;

interface Call {
  id: string;
  tool: Tool;
  args: unknown;
}

/** How long a tool may take to stop once it is told to. */
const STOP_GRACE_MS = 3000;
const STOPPED = "[The call was stopped before it finished. It may be half done.]";

function contextOf(services: Needs, session: SessionView, call: string): Omit<ToolContext, "subagents"> {
  const { id, header, signal, resources } = session;
  const { reply, position } = parseCallId(call);
  return {
    header,
    settings: services.settings,
    signal,
    idempotencyKey: `${id}:${reply}:${position}`,
    now: services.now(),
    room: roomOf(setupOf(session).model),
    workspace: resources.workspace,
    blobs: services.blobs,
    records: services.store.records,
    history: {
      async search(text, limit) {
        const hits = await services.store.search({ text, within: { session: id }, limit: limit + 1 });
        // The call that asks is in the log too.
        return hits.filter(({ seq }) => seq < reply).slice(0, limit);
      },
      async read(seq) {
        const entry = await entryAt(services, id, seq);
        return entry && wholeText(services, entry);
      },
    },
  };
}

/** Never throws, and returns soon after the signal even if the tool does not. */
async function runTool({ effects }: Needs, call: ToolCall): Promise<ToolResult | Deferral> {
  const { signal } = call.context;
  const stopped = { output: "", isError: true };
  if (signal.aborted) return stopped;
  const running = effects
    .tool(call)
    .catch((error: unknown) => (signal.aborted ? stopped : { output: messageOf(error), isError: true }));
  await scoped(signal, (waiting) => Promise.race([running, aborted(waiting)]));
  return (await settlesWithin(running, STOP_GRACE_MS)) ? running : stopped;
}

async function resultOf(services: Needs, result: ToolResult, stopped: boolean, room: number): Promise<CallResult> {
  const output = stopped ? [result.output.trimEnd(), STOPPED].filter(Boolean).join("\n") : result.output;
  const media = result.media?.length
    ? await Promise.all(result.media.map((file) => storeFile(services, file)))
    : undefined;
  const status = stopped ? "interrupted" : result.isError ? "error" : "ok";
  return { status, ...(await storeOutput(services, output, room)), media };
}

async function runCall(services: Needs, session: SessionView, { id, tool, args }: Call): Promise<Commit> {
  let create: Commit["create"];
  const subagents = subagentsOf(services, session, id, (events) => {
    create = events;
  });
  const context = { ...contextOf(services, session, id), subagents };
  const { signal, room } = context;
  const result = await runTool(services, { tool, args, context });
  if ("child" in result)
    return { create, events: [{ type: "call_deferred", call: id, ...result }], wake: [result.child] };
  const stopped = signal.aborted && result.isError === true;
  // The next process runs it again, as it would after a crash.
  if (stopped && signal.reason === "leaving" && tool.afterCrash(args) === "rerun") return { events: [] };
  const after = tool.effect(args) === "workspace" ? await checkpointAfterStep(session) : { events: [] };
  const finished = { ...(await resultOf(services, result, stopped, room)), checkpoint: after.checkpoint };
  return { events: [{ type: "call_finished", call: id, ...finished }, ...(result.events ?? []), ...after.events] };
}

async function plannedCall(session: SessionView, id: string): Promise<Call> {
  const parsed = await parseCall(session, id);
  if ("error" in parsed) throw new Error(`Call ${id} was planned, but can't be run.`);
  return { id, ...parsed };
}

/** Runs calls side by side. Each is stored as started before it has any effect. */
export async function execute(services: Needs, session: SessionView, ids: readonly string[]): Promise<Commit> {
  const calls = await Promise.all(ids.map((id) => plannedCall(session, id)));
  return {
    events: ids.map((call) => ({ type: "call_started", call })),
    next: (stored, live) =>
      calls
        .filter(({ id }) => stored.some((entry) => entry.type === "call_started" && entry.call === id))
        .map((call) => runCall(services, live, call)),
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
