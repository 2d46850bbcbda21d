import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import type { Peers } from "../../store/peers.js";
import type { Engine } from "../engine/engine.js";
import { relayDrafts } from "./drafts.js";
import { forwarding } from "./forward.js";
import { relayProgress } from "./progress.js";
import { freeStaleCopies } from "./stale-copies.js";

const SWEEP_MS = 15 * 60_000;

const Deleted = z.object({ type: z.literal("deleted"), session: z.string() });

/** Any node that ran a session may have a copy of its files. One that misses this frees them at its next `gc`. */
async function removeCopy(engine: Engine, session: string): Promise<void> {
  if (await engine.store.get(session)) return;
  await engine.scheduler.sleep(session, "now");
  await engine.workspaces.remove(session);
}

function keepSweeping(engine: Engine): void {
  setTimeout(async () => {
    if (engine.scheduler.closed) return;
    await freeStaleCopies(engine).catch((error: unknown) => engine.warn(messageOf(error)));
    keepSweeping(engine);
  }, SWEEP_MS).unref();
}

/** Makes a runtime work with those on other machines. */
export function joinCluster(engine: Engine, peers: Peers): void {
  engine.acrossNodes = forwarding(engine, peers);
  engine.live.relay = relayDrafts(peers, engine.live);
  relayProgress(peers, engine.live);
  if (engine.serve) keepSweeping(engine);
  peers.onContact((connected) => (connected ? engine.scheduler.retryFaults() : engine.scheduler.loseLeases()));
  peers.listen(["deleted"], (message) => {
    const deleted = Deleted.safeParse(message).data;
    if (deleted) removeCopy(engine, deleted.session).catch((error: unknown) => engine.warn(messageOf(error)));
  });
}
