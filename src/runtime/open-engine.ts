import { isMaskable, secretValues } from "../config/secrets.js";
import { createModels } from "../model/models.js";
import { createMasker, type Mask } from "../session/format/mask.js";
import { diskFull } from "../store/errors.js";
import type { Workspaces } from "../workspace/workspace.js";
import { createWorkspaces } from "../workspace/workspaces.js";
import { wakeOnAnswers } from "./access/project-admin.js";
import { deploy } from "./agents/deploy.js";
import { hooksLink } from "./agents/hooks.js";
import { chain } from "./effects.js";
import type { Engine } from "./engine/engine.js";
import { Scheduler } from "./engine/scheduler.js";
import type { Host, HostOptions } from "./host.js";
import { withHostedAgents, withHostedModels } from "./hosted/agents.js";
import { GcHold } from "./log/gc-hold.js";
import { Live } from "./log/live.js";
import { maskDrafts } from "./log/mask-drafts.js";
import { LogWriter, type WritingServices } from "./log/writer.js";
import { afterToolUse, beforeToolUse } from "./project-hooks.js";
import { marksOf, openStorage, type Storage } from "./storage.js";
import { createMetrics } from "./telemetry/metrics.js";
import { createTracing } from "./telemetry/tracing.js";

export interface OpenEngine {
  engine: Engine;
  close: Host["close"];
}

/** Wires the parts together, and with `serve` starts taking up due sessions. */
export async function openEngine(options: HostOptions, given?: Storage): Promise<OpenEngine> {
  const { settings, serve } = options;
  const { agents: definitions = [], agentModel: model, models: objects = [] } = options;
  const { agents: defined, models: ofAgents } = await deploy({
    agents: definitions,
    internal: options.internalAgents,
    model,
    models: objects,
    warn: options.warn,
  });
  const agents = withHostedAgents(defined, settings, options.hostedDefault);
  const models = withHostedModels(createModels(settings, objects, ofAgents), agents);
  const tools = options.tools ?? (await import("../tools/builtin.js")).BUILTIN_TOOLS;
  const secrets = secretValues(settings);
  let masker = createMasker(secrets);
  function hide(values: readonly string[]): void {
    const fresh = values.filter((value) => isMaskable(value) && !secrets.includes(value));
    secrets.push(...fresh);
    if (fresh.length > 0) masker = createMasker(secrets);
  }
  const mask: Mask = (text) => masker(text.toWellFormed());
  const warn = (message: string): void => options.warn(mask(message));
  const storage = given ?? (await openStorage(options));
  const { store, waker, peers, reserve } = storage;
  const gcHold = new GcHold(store, warn);
  const marks = marksOf(settings, storage.blobs, store.records);
  const blobs = gcHold.guard(storage.blobs, marks);
  async function beforeSnapshot(): Promise<void> {
    // Snapshots must not use up the room that the reserve makes.
    if (!reserve.hasRoom()) throw diskFull(settings.home, undefined);
    await gcHold.announce();
  }
  const content = settings.traceContent || settings.env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT === "true";
  const tracing = createTracing({ records: store.records, mask, content });
  const metrics = createMetrics();
  let workspaces: Workspaces | undefined;
  const services: WritingServices = {
    settings,
    store,
    blobs,
    models,
    /** Made at first use, since many sessions have no files. */
    get workspaces(): Workspaces {
      workspaces ??= createWorkspaces({ settings, blobs, warn, beforeSnapshot });
      return workspaces;
    },
    agents,
    builtInAgent: options.tools === undefined && defined.offered.length === 0,
    tools: new Map(tools.map((tool) => [tool.name, tool])),
    mcp: options.mcp ?? options.tools === undefined,
    serve,
    defaultModel: models.defaultId ?? defined.offered[0]?.model ?? (options.offlineFallback ? "offline" : undefined),
    live: new Live(),
    peers,
    now: options.now ?? Date.now,
    warn,
    mask,
    hide,
    effects: chain([
      tracing.link,
      metrics.link,
      maskDrafts(secrets, mask),
      ...(options.interceptors ?? []),
      beforeToolUse,
      hooksLink({ agents, warn }),
      afterToolUse,
    ]),
    log: new LogWriter(store, mask, gcHold),
    gcHold,
    marks,
    tracing,
    metrics,
    reserve,
  };
  // Before the scheduler's listener, so that a run is counted by the time that its caller hears of its end.
  services.log.subscribe((session, entries) => {
    reserve.noteAppend();
    const ending = entries.find((entry) => entry.type === "run_ended");
    if (ending) metrics.runEnded(ending.outcome);
    return ending && tracing.close(session, ending);
  });
  const engine: Engine = Object.assign(services, { scheduler: new Scheduler(services) });
  const { scheduler, live } = engine;
  const stopWatching = store.watch((session, head) => {
    scheduler.recheck(session, head);
    live.changed(session);
  });

  async function shutDown(drainMs: number, finishRuns: boolean, signal?: AbortSignal): Promise<void> {
    await waker.stop();
    await scheduler.close(drainMs, finishRuns, signal);
    stopWatching();
    live.end();
    await gcHold.release();
    await store.close();
  }
  let closing: Promise<void> | undefined;
  const close: Host["close"] = ({ drainMs = settings.drainMs, finishRuns = false, signal } = {}) => {
    closing ??= shutDown(drainMs, finishRuns, signal);
    return closing;
  };

  try {
    reserve.fill();
    if (peers) (await import("./cluster/join.js")).joinCluster(engine, peers);
    if (serve) wakeOnAnswers(engine);
    if (serve) await waker.start((session) => scheduler.isFull || scheduler.wake(session));
  } catch (error) {
    await close({ drainMs: 0 });
    throw error;
  }
  return { engine, close };
}
