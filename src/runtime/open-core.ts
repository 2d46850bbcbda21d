import { secretValues } from "../config/secrets.js";
import { createModels } from "../model/models.js";
import { createMasker } from "../session/format/mask.js";
import { createWorkspaces } from "../workspace/workspaces.js";
import type { Core } from "./core.js";
import { Scheduler } from "./engine/scheduler.js";
import type { Host, HostOptions } from "./host.js";
import { Live } from "./log/live.js";
import { openStorage, type Storage } from "./storage.js";

export interface OpenCore {
  core: Core;
  close: Host["close"];
}

/** Wires the parts together, and with `serve` starts taking up due sessions. */
export async function openCore(options: HostOptions, given?: Storage): Promise<OpenCore> {
  const { settings, serve, warn } = options;
  const models = createModels(settings, options.models);
  const tools = options.tools ?? (await import("../tools/builtin.js")).BUILTIN_TOOLS;
  const mask = createMasker(secretValues(settings));
  const { store, blobs, waker, peers } = given ?? (await openStorage(options));
  const core: Core = {
    settings,
    store,
    blobs,
    models,
    workspaces: createWorkspaces({ settings, blobs, warn }),
    tools: new Map(tools.map((tool) => [tool.name, tool])),
    mcp: options.mcp ?? options.tools === undefined,
    serve,
    defaultModel: models.defaultId ?? (options.offlineFallback ? "offline" : undefined),
    unstoredReplies: new Map(),
    live: new Live(),
    scheduler: new Scheduler(() => core),
    peers,
    now: options.now ?? Date.now,
    warn,
    clean: (text) => mask(text.toWellFormed()),
  };
  const { scheduler, live } = core;
  const stopWatching = store.watch((session, head) => {
    scheduler.recheck(session, head);
    live.changed(session);
  });

  async function shutDown(drainMs: number, finishRuns: boolean): Promise<void> {
    await waker.stop();
    await scheduler.close(drainMs, finishRuns);
    stopWatching();
    live.end();
    await store.close();
  }
  let closing: Promise<void> | undefined;
  const close: Host["close"] = ({ drainMs = settings.drainMs, finishRuns = false } = {}) => {
    closing ??= shutDown(drainMs, finishRuns);
    return closing;
  };

  try {
    if (peers) (await import("./cluster/join.js")).joinCluster(core, peers);
    if (serve) await waker.start((session) => scheduler.isFull || scheduler.wake(session));
  } catch (error) {
    await close({ drainMs: 0 });
    throw error;
  }
  return { core, close };
}
