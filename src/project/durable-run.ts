import type { Steps } from "../api/steps.js";
import type { ToolCall } from "../api/tool-definition.js";
import type { RunResult } from "../api/views.js";
import { hasCode, messageOf, PerdureError } from "../base/errors.js";
import { escapeMarkdown } from "../base/text.js";
import { backoff, scoped } from "../base/wait.js";
import type { Entry } from "../session/format/events.js";
import { type Harness, orMissing, Stop, withHarness } from "./harness.js";
import { initialise } from "./init.js";
import { Journal, TOPICS } from "./journal.js";
import { revert } from "./revert.js";
import { Run } from "./run.js";
import { locate, type Order, orderIn, type Services, wakeEvent } from "./status.js";

/** An answer wakes the run at once. This is for one that was given with no gateway running. */
const LOOK_AGAIN_MS = 300_000;
const MOST_TRIES = 200;
const TO_RESUME = "The run has ended. Resume it on the web page, or with: perdure project run";

/** Why the next round comes: sessions wait for a person, or the runtime or the directory was out of reach. */
interface Next {
  waiting: string[];
  tries: number;
}

const COMMANDS = { run: (harness: Harness) => new Run(harness).toTheEnd(), init: initialise, revert };

function isStop(entry: Entry): boolean {
  return entry.type === "cancel_requested" || (entry.type === "annotated" && entry.topic === TOPICS.pause);
}

async function wasStopped({ sessions }: Services, { session, after }: Order): Promise<boolean> {
  return (await sessions.entries(session, { after, types: ["annotated", "cancel_requested"] })).some(isStop);
}

/** Aborts with a `Stop` when a person asks for one, and with an error when this process must let go of the run. */
function watch(services: Services, order: Order, call: AbortSignal, until: AbortSignal): AbortSignal {
  const controller = new AbortController();
  const stop = (): void => controller.abort(new Stop("The run was interrupted."));
  const leave = (): void => controller.abort(new PerdureError("unavailable", "The runtime is stopping."));
  call.addEventListener("abort", () => wasStopped(services, order).then((is) => (is ? stop() : leave()), leave), {
    signal: until,
  });
  async function follow(): Promise<void> {
    for await (const item of services.sessions.follow(order.session, { after: order.after, signal: until }))
      if ("seq" in item && isStop(item)) return stop();
  }
  follow().then(leave, leave);
  return controller.signal;
}

async function stillWait({ sessions }: Services, waiting: readonly string[]): Promise<boolean> {
  const found = await Promise.all(waiting.map((id) => sessions.get(id).catch(orMissing)));
  return waiting.length > 0 && found.every((session) => session?.status === "waiting");
}

/** Does what was ordered, and stores how that ended. Returns the sessions that wait for a person. */
async function carryOut(harness: Harness): Promise<{ sessions: string[]; waiting?: RunResult }> {
  const { state, request } = harness;
  const { run } = harness.options.order;
  const error = await COMMANDS[request.command ?? "run"](harness).catch((thrown: unknown) => thrown);
  if (hasCode(error, "unavailable")) throw error;
  const waiting = error instanceof Stop ? error.waiting : undefined;
  const sessions = waiting ? [...new Set([waiting.session, ...harness.waiting.keys()])] : [];
  for (const session of sessions)
    await harness.options.admin.projects().records.put("wake-on-answer", session, wakeEvent(run), { session });
  state.run = waiting && state.run && { ...state.run, waiting: sessions };
  if (request.command !== "revert") state.stopped = error === undefined ? null : messageOf(error);
  await harness.save();
  if (error !== undefined && !(error instanceof Stop)) throw error;
  if (!waiting) await harness.announce(state.stopped === null ? "Done." : `${state.stopped}\n${TO_RESUME}`);
  return { sessions, waiting };
}

async function work(
  services: Services,
  order: Order,
  call: ToolCall,
  steps: Steps,
  { waiting, tries }: Next,
): Promise<Next | null> {
  const isLate = Date.now() >= (order.deadline ?? Infinity);
  const isStopped = await wasStopped(services, order);
  if (!isLate && !isStopped && (await stillWait(services, waiting))) return { waiting, tries };
  const journal = new Journal(services.sessions, order.session);
  try {
    const { directory } = order.request;
    const here = await locate(services.home, directory).catch(() => undefined);
    // In a cluster, the next try may fall to a node that has the directory.
    if (here?.id !== order.id) throw new PerdureError("unavailable", `The project is not at ${directory} here.`);
    const { sessions, ...ending } = await scoped(new AbortController().signal, (until) =>
      withHarness({ ...services, order, steps, signal: watch(services, order, call.signal, until) }, carryOut),
    );
    await journal.append(TOPICS.end, ending);
    if (sessions.length === 0) return null;
    return { waiting: (await stillWait(services, sessions)) ? sessions : [], tries: 0 };
  } catch (error) {
    if (call.signal.aborted) throw error;
    const message = messageOf(error);
    if (hasCode(error, "unavailable") && !isLate && !isStopped && tries < MOST_TRIES) {
      if (tries === 0) await journal.append(TOPICS.report, { line: `${message} Trying again.` }).catch(() => {});
      return { waiting: [], tries: tries + 1 };
    }
    await journal.append(TOPICS.end, {
      error: { message, code: error instanceof PerdureError ? error.code : "failed" },
    });
    await services.admin.projects().announce(order.session, escapeMarkdown(`The project stopped. ${message}`));
    return null;
  }
}

/** Works in one step until there is nothing to do but wait, and then waits as a row in the store. */
export async function runDurably(services: Services, run: string, call: ToolCall): Promise<void> {
  const order = await orderIn(services, call.session);
  if (order?.run !== run) throw new PerdureError("conflict", "That run was never ordered, or a later one replaced it.");
  await call.loop<Next, null>("run", { waiting: [], tries: 0 }, async (last, steps) => {
    const next = await steps.step("work", () => work(services, order, call, steps, last));
    if (!next) return { done: null };
    const left = Math.max(1, (order.deadline ?? Infinity) - Date.now());
    if (next.waiting.length > 0) await steps.waitFor(wakeEvent(run), { timeoutMs: Math.min(LOOK_AGAIN_MS, left) });
    else if (next.tries > 0) await steps.sleep(backoff(next.tries, 30_000));
    return { next };
  });
}
