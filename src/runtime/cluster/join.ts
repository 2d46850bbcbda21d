import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import type { Peers } from "../../store/peers.js";
import type { Core } from "../core.js";
import { DraftRelay } from "./drafts.js";
import { Forwarder } from "./forward.js";

const Deleted = z.object({ type: z.literal("deleted"), session: z.string() });

/** Every node that ever ran a session has a copy of its files. One that misses this frees them at its next `gc`. */
async function removeCopy(core: Core, session: string): Promise<void> {
  if (await core.store.get(session)) return;
  await core.scheduler.sleep(session, "now");
  await core.workspaces.remove(session);
}

/** Makes a runtime work with those on other machines. */
export function joinCluster(core: Core, peers: Peers): void {
  const forwarder = new Forwarder(core, peers);
  core.acrossNodes = (here, owner) => forwarder.wrap(here, owner);
  core.live.relay = new DraftRelay(peers, core.live);
  peers.onContact((connected) => (connected ? core.scheduler.retryFaults() : core.scheduler.loseLeases()));
  peers.listen((message) => {
    const deleted = Deleted.safeParse(message).data;
    if (deleted) removeCopy(core, deleted.session).catch((error: unknown) => core.warn(messageOf(error)));
  });
}
